package queue

import (
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"jobd/internal/job"
	"jobd/internal/store/script"
)

// Effect is one thing that a settlement does in Redis. Each type has a counterpart in lua/lib,
// which define_effect registers under the same kind. Times are milliseconds.
type Effect interface{ kind() string }

// Requeue returns a job to the front of its queue, or of its lane.
type Requeue struct {
	Entry    string `msgpack:"entry"`
	Key      string `msgpack:"key"`
	Priority int    `msgpack:"priority,omitempty"`
	// Index, if it is set, is the job's former index in that list, to which it returns instead.
	Index *int `msgpack:"index,omitempty"`
	// Place, if it is set, keeps the job behind those that were woken before it.
	Place int64 `msgpack:"place,omitempty"`
}

// Postpone holds a job for a moment, after which it returns to the front.
type Postpone struct {
	Entry    string `msgpack:"entry"`
	Key      string `msgpack:"key"`
	Priority int    `msgpack:"priority,omitempty"`
	Until    int64  `msgpack:"until_ms"`
}

// Bury adds an entry to the dead list.
type Bury struct {
	Entry string `msgpack:"entry"`
}

// Forward puts an entry into the outbox, on its way to the queue that it names.
type Forward struct {
	Entry string
}

// Park adds a job to a wait list, in the order of its place.
type Park struct {
	List     WaitList `msgpack:"list"`
	Place    int64    `msgpack:"place"`
	Entry    string   `msgpack:"entry"`
	Key      string   `msgpack:"key"`
	Priority int      `msgpack:"priority,omitempty"`
	Expires  int64    `msgpack:"expires_ms,omitempty"`
	// WasWoken says that the job has been parked before.
	WasWoken bool `msgpack:"was_woken,omitempty"`
	// LeavesLane lets the later jobs of a serial key go on while this one waits.
	LeavesLane bool `msgpack:"leaves_lane,omitempty"`
}

// Wake lets the first job of a wait list be claimed, or all of its jobs.
type Wake struct {
	List WaitList
	All  bool
	// After, if it is set, delays the wake, so that other queues and programs can take the lock first.
	After int64
}

func (w Wake) kind() string {
	switch {
	case w.After != 0:
		return "wake_later"
	case w.All:
		return "wake_all"
	}
	return "wake"
}

// EncodeMsgpack implements msgpack.CustomEncoder. Every lock's release has a wake, so the usual ones are only a name.
func (w Wake) EncodeMsgpack(e *msgpack.Encoder) error {
	if w.After != 0 {
		return e.Encode(map[string]any{"list": w.List, "after": w.After})
	}
	return e.EncodeString(string(w.List))
}

// SetBreaker opens a key's breaker for the fleet until its next probe, or closes it.
type SetBreaker struct {
	Key   string `msgpack:"key"`
	Open  bool   `msgpack:"open"`
	Pause int64  `msgpack:"pause"`
}

// ReserveSlot keeps a claim's share of max_running taken for as long as its request may go on.
type ReserveSlot struct {
	Ticket string `msgpack:"ticket"`
	Key    string `msgpack:"key"`
	Left   int64  `msgpack:"left"`
}

// Announcement is an event's type, and its data as JSON.
type Announcement struct {
	Type string `msgpack:"type"`
	Data string `msgpack:"data"`
}

// The owner derives the remaining effects from a claim and its report.
type (
	storeRecord struct {
		Name  string      `msgpack:"name"`
		Value script.Long `msgpack:"value"`
		TTL   int64       `msgpack:"ttl"`
		// Within, if it is set, names a companion that the record must not outlast.
		Within  string `msgpack:"within,omitempty"`
		Awaited bool   `msgpack:"awaited,omitempty"`
	}
	dropRecord struct {
		Name string `msgpack:"name"`
	}
	releaseUnique struct {
		Value  string `msgpack:"value"`
		Ref    string `msgpack:"ref"`
		Window int64  `msgpack:"window,omitempty"`
	}
	releaseCache struct {
		Name   string `msgpack:"name"`
		Claim  string `msgpack:"claim"`
		Result string `msgpack:"result,omitempty"`
		TTL    int64  `msgpack:"ttl,omitempty"`
	}
	// These are a claim's ticket. A refund frees the slot too.
	freeSlot   string
	refundSlot string
)

func (Requeue) kind() string       { return "requeue" }
func (Postpone) kind() string      { return "postpone" }
func (Schedule) kind() string      { return "schedule" }
func (Bury) kind() string          { return "bury" }
func (Forward) kind() string       { return "forward" }
func (Park) kind() string          { return "park" }
func (SetBreaker) kind() string    { return "set_breaker" }
func (ReserveSlot) kind() string   { return "reserve_slot" }
func (Announcement) kind() string  { return "announce" }
func (storeRecord) kind() string   { return "store_record" }
func (dropRecord) kind() string    { return "drop_record" }
func (releaseUnique) kind() string { return "release_unique" }
func (releaseCache) kind() string  { return "release_cache" }
func (freeSlot) kind() string      { return "free_slot" }
func (refundSlot) kind() string    { return "refund_slot" }

// RequeueJob is the Requeue of a job as it now stands.
func RequeueJob(j *job.Job) Requeue {
	return Requeue{Entry: script.Text(j.Encode()), Key: j.LaneKey(), Priority: j.Priority}
}

// PostponeJob is the Postpone of a job as it now stands.
func PostponeJob(j *job.Job, until time.Time) Postpone {
	return Postpone{Entry: script.Text(j.Encode()), Key: j.LaneKey(), Priority: j.Priority, Until: until.UnixMilli()}
}

// ParkJob is the Park of a job that has been given its Place.
func ParkJob(j *job.Job, list WaitList, wasWoken bool) Park {
	p := Park{List: list, Place: j.Place, Entry: script.Text(j.Encode()), Key: j.LaneKey(), Priority: j.Priority, WasWoken: wasWoken}
	if j.CanExpire() {
		p.Expires = j.ExpiresAt.UnixMilli() + 1
	}
	return p
}

// EndTrial removes the marker that Admit set for a claim on trial.
func EndTrial(ticket string) Effect { return dropRecord{trialName(ticket)} }

func trialName(ticket string) string { return "trial:" + ticket }
