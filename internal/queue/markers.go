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
	keepDebounced struct {
		Name string `msgpack:"name"`
		Ref  string `msgpack:"ref"`
		TTL  int64  `msgpack:"ttl"`
	}
	endDebounced struct {
		Name      string `msgpack:"name"`
		Ref       string `msgpack:"ref"`
		HasWaited bool   `msgpack:"has_waited,omitempty"`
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
func (keepDebounced) kind() string { return "keep_debounced" }
func (endDebounced) kind() string  { return "end_debounced" }

// runningName is the companion that names the claim which is running under a debounce name.
func runningName(j *job.Job) string { return "debouncing:" + j.Debounce }

// markerLife is how many milliseconds a marker lasts if its job is deleted by hand.
func markerLife(j *job.Job, now time.Time) int64 {
	return (uniqueTTL + awayFor(j, now)).Milliseconds()
}

// awayFor is how long it may be until a job is next claimed. A wait with no time limit counts as a year.
func awayFor(j *job.Job, now time.Time) time.Duration {
	const year = 365 * 24 * time.Hour
	away := j.NotBefore().Sub(now)
	if w := j.Wait; w != nil && w.Until.IsZero() {
		away = max(away, year)
	} else if w != nil {
		away = max(away, w.Until.Sub(now))
	}
	return min(max(0, away), 100*year)
}

// keptWhileSuspended has a suspended job keep its unique value, its debounce name and its ordered key.
// A child that could wait for ever also makes sure that it still has a family.
func keptWhileSuspended(j *job.Job, now time.Time) (effects []Effect) {
	if j.Unique != "" {
		effects = append(effects, KeepUnique(j, now))
	}
	if j.Debounce != "" {
		effects = append(effects, keepDebounced{j.Debounce, j.Ref, markerLife(j, now)})
	}
	if j.Wait.Until.IsZero() && isFirstHandChild(j) {
		effects = append(effects, checkFamily(j))
	}
	if j.Ordered {
		effects = append(effects, holdKey{Key: j.LaneKey(), Ref: j.Ref, TTL: markerLife(j, now), Begin: true})
	}
	return effects
}

// MoveEffects is what follows when a job that has not ended is stored anew, as this entry.
func MoveEffects(j *job.Job, entry []byte) []Effect {
	// A time to live of 30 days and more has no need of Redis's clock.
	var effects []Effect
	switch {
	case j.Debounce == "":
	case j.Wait != nil && !j.Repeat(): // It keeps its name until the run that follows its wait.
		effects = append(effects, keepDebounced{j.Debounce, j.Ref, markerLife(j, time.Now())})
	default:
		effects = append(effects, moveDebounced{j.Debounce, j.Ref, script.Text(entry), j.Started || j.Refused, markerLife(j, time.Now())})
	}
	if j.MayHoldKey() {
		effects = append(effects, holdKeyFor(j, false))
	}
	return effects
}

// holdKeyFor has an ordered key wait until a job's retry is due. Unless begin is set, it only
// changes the time for a key that is waiting already.
func holdKeyFor(j *job.Job, begin bool) holdKey {
	return holdKey{j.LaneKey(), j.Ref, j.Debounce, max(0, j.NotBefore().UnixMilli()), markerLife(j, time.Now()), begin}
}
