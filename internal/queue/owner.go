package queue

import (
	"context"
	"errors"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"jobd/internal/job"
	"jobd/internal/limit"
)

// ErrFenced means that the owner was reaped: its jobs are no longer its own.
var ErrFenced = errors.New("this instance's jobs were handed to others")

var errStale = errors.New("the processing list is not as this instance left it")

var syncScript = loadScript("sync")

// Claim is an entry in an owner's processing list.
type Claim struct {
	// Entry is the stamped entry, for job.Read. It is read-only.
	Entry []byte
	// Woken says that the job comes straight from the front of a wait list.
	Woken bool
	// Probe is set if the job was picked to find out whether a breaker may close.
	Probe *Probe
	// Arrived is when a job that comes straight from the queue was read there, if it was.
	Arrived time.Time
	// Data is the caller's, to tell its claims apart.
	Data any

	settlement *Settlement
	writes     *Writes
	leaving    bool // An exchange that is out has its settlement.
	gone       bool
	fromLane   bool // It may hold a key's slot.
	marked     bool // It may hold a cache key, or be the one that runs under a debounce name.
	spawned    bool // It may have a family.
	// turnedAway says that Admit has not let the job run. Another copy of that call may have.
	turnedAway bool
}

// Ticket tells this claim from every other, also of the same job.
func (c *Claim) Ticket() string { return job.Ticket(c.Entry) }

// Owner is one instance's claims on one queue. It mirrors the instance's processing
// list, and after any call that leaves a doubt it reads the list again.
// One goroutine uses it.
type Owner struct {
	queue *Queue
	name  string

	claims  []*Claim // in the list's order, oldest first
	settled int      // how many of them have a settlement
	leaving int      // how many of those an exchange that is out has
	writing int      // how many have writes
	effects []Effect // those that belong to no claim

	sent      int // the number of the last call that was sent
	confirmed int // the number that Redis has, or 0 if that is in doubt
	joined    bool
	out       []*overlapped // oldest first
	front     int64         // the position of the queue's front after the last exchange

	maxRunning int
	rules      msgpack.RawMessage
	order      *limit.PerKey // nil unless some key is ordered
	pageSize   int           // how many entries Read looks at next

	keeping Keeping
	// unchecked is about how many bytes the owner has kept since a call last looked at Redis's memory.
	unchecked int
}

// Owner returns the owner for the named instance. The name must have a lease.
func (q *Queue) Owner(name string) *Owner {
	return &Owner{queue: q, name: name, pageSize: MaxBatch, keeping: DefaultKeeping}
}

// Keep sets what is remembered of the jobs that the owner settles.
func (o *Owner) Keep(k Keeping) { o.keeping = k }

// Limit sets the fleet-wide limits that the owner's claims obey. Zero and nil are none.
// With perKey, jobs are claimed only after Read has moved them.
func (o *Owner) Limit(maxRunning int, perKey *limit.PerKey) {
	if o.maxRunning, o.rules, o.order = maxRunning, perKey.Pack(), nil; perKey.HasOrder() {
		o.order = perKey
	}
}

// Claims is how many claims are in the list, settled or not.
func (o *Owner) Claims() int { return len(o.claims) }

// Busy reports whether the owner has something to tell or to ask Redis.
func (o *Owner) Busy() bool {
	return o.settled > o.leaving || o.writing > 0 || len(o.effects) > 0 || o.confirmed == 0
}

// Settle notes what is to become of a claim. A later Exchange carries it out.
func (o *Owner) Settle(c *Claim, s *Settlement) {
	if !c.gone {
		c.settlement = s
		o.settled++
	}
}

// Apply has the next Exchange carry out effects that belong to no claim. They must be
// safe to repeat.
func (o *Owner) Apply(effects ...Effect) { o.effects = append(o.effects, effects...) }

// replyStatus is how the replies of exchange, sync and admit begin.
type replyStatus struct {
	Status string `msgpack:"status"`
	Now    int64  `msgpack:"now_us"`
}

// check returns Redis's time, or why the call did nothing.
func (o *Owner) check(sent time.Time, s replyStatus, err error) (time.Time, error) {
	switch {
	case err != nil:
		return time.Time{}, err
	case s.Status == "fenced":
		return time.Time{}, ErrFenced
	case s.Status == "stale":
		return time.Time{}, errStale
	}
	return o.queue.Measure(sent, time.UnixMicro(s.Now)), nil
}

// sync voids the calls that are in doubt and compares the list with what the owner believes.
func (o *Owner) sync(ctx context.Context) (Exchange, error) {
	if !o.joined {
		if err := o.queue.Remember(ctx); err != nil {
			return Exchange{}, err
		}
	}
	entries, now, err := o.readList(ctx)
	if err != nil {
		return Exchange{}, err
	}

	x := Exchange{Now: now, Synced: true}
	known := make(map[string]*Claim, len(o.claims))
	for _, c := range o.claims {
		known[c.Ticket()], c.gone = c, true
	}
	claims := make([]*Claim, len(entries))
	for i, entry := range entries {
		c := known[job.Ticket(entry)]
		if c == nil || !c.gone {
			c = &Claim{Entry: entry, fromLane: true, marked: true, spawned: true}
			x.Found = append(x.Found, c)
		}
		claims[i], c.gone = c, false
	}
	for _, c := range o.claims {
		switch {
		case c.gone && c.settlement != nil:
			x.Settled = append(x.Settled, c)
			o.settled--
		case c.gone:
			x.Lost = append(x.Lost, c)
		}
	}
	o.forgetWrites(x.Settled...)
	o.forgetWrites(x.Lost...)
	o.claims, o.confirmed = claims, o.sent
	return x, nil
}

// readList reads the processing list under a new call number, oldest entry first.
func (o *Owner) readList(ctx context.Context) (entries [][]byte, now time.Time, err error) {
	for o.sent++; ; {
		var out struct {
			replyStatus `msgpack:",inline"`
			Number      int `msgpack:"number"`
			Claims      int `msgpack:"claims"`
		}
		args := map[string]any{"owner": o.name, "number": o.sent, "joining": !o.joined, "skip": len(entries)}
		sent := time.Now()
		page, err := o.queue.Run(ctx, syncScript, args, &out)
		now, err := o.check(sent, out.replyStatus, err)
		if errors.Is(err, errStale) && !o.joined {
			// The instance has served this queue before, and could not remove its field of the state hash.
			o.sent = out.Number + 1
			continue
		}
		if err != nil {
			return nil, now, err
		}
		o.joined, entries = true, append(entries, page...)
		if len(entries) >= out.Claims {
			return entries, now, nil
		}
	}
}
