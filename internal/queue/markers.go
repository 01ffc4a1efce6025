package queue

import (
	"time"

	"jobd/internal/job"
	"jobd/internal/store/script"
)

// The effects on the markers that follow a job: that of its debounce name (lua/lib/debounce.lua),
// and that of an ordered key which waits for it (lua/lib/holders.lua).
type (
	moveDebounced struct {
		Name    string `msgpack:"name"`
		Ref     string `msgpack:"ref"`
		Entry   string `msgpack:"entry"`
		Started bool   `msgpack:"started,omitempty"`
		TTL     int64  `msgpack:"ttl"`
	}
	endDebounced struct {
		Name string `msgpack:"name"`
		Ref  string `msgpack:"ref"`
	}
	holdKey struct {
		Key      string `msgpack:"key"`
		Ref      string `msgpack:"ref"`
		Debounce string `msgpack:"debounce,omitempty"`
		Due      int64  `msgpack:"due_ms"`
		TTL      int64  `msgpack:"ttl"`
		Begin    bool   `msgpack:"begin,omitempty"`
	}
	releaseKey struct {
		Key string `msgpack:"key"`
		Ref string `msgpack:"ref"`
	}
)

func (holdKey) kind() string       { return "hold_key" }
func (releaseKey) kind() string    { return "release_key" }
func (moveDebounced) kind() string { return "move_debounced" }
func (endDebounced) kind() string  { return "end_debounced" }

// runningName is the companion that names the claim which is running under a debounce name.
func runningName(j *job.Job) string { return "debouncing:" + j.Debounce }

// markerLife is how many milliseconds a marker lasts if its job is deleted by hand.
func markerLife(j *job.Job, now time.Time) int64 {
	return (uniqueTTL + min(max(0, j.NotBefore().Sub(now)), 100*365*24*time.Hour)).Milliseconds()
}

// MoveEffects is what follows when a job that has not ended is stored anew, as this entry.
func MoveEffects(j *job.Job, entry []byte) []Effect {
	// A time to live of 30 days and more has no need of Redis's clock.
	var effects []Effect
	if j.Debounce != "" {
		effects = append(effects, moveDebounced{j.Debounce, j.Ref, script.Text(entry), j.Started || j.Refused, markerLife(j, time.Now())})
	}
	if j.Key != "" && j.HasFailed() {
		effects = append(effects, holdKeyFor(j, false))
	}
	return effects
}

// holdKeyFor has an ordered key wait until a job's retry is due. Unless begin is set, it only
// changes the time for a key that is waiting already.
func holdKeyFor(j *job.Job, begin bool) holdKey {
	return holdKey{j.Key, j.Ref, j.Debounce, j.NotBefore().UnixMilli(), markerLife(j, time.Now()), begin}
}
