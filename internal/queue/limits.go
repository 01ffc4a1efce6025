package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"jobd/internal/job"
	"jobd/internal/ratelimit"
)

// KeyRule is the limits of one key. Zero is no limit.
type KeyRule struct {
	MaxRunning int
	Rate       ratelimit.Rate
}

// MarshalJSON writes the rule as lanes.lua reads it.
func (r KeyRule) MarshalJSON() ([]byte, error) {
	return json.Marshal([]int64{int64(r.MaxRunning), int64(r.Rate.Limit), r.Rate.Window.Microseconds()})
}

// PerKey is a queue's limits for each key.
type PerKey struct {
	KeyRule
	// Overrides replace the rule for a key, or for the keys that match a pattern with
	// one "*". A key's own override comes first, and then the longest pattern.
	Overrides map[string]KeyRule
}

// HasSlots reports whether any key has a max_running.
func (p *PerKey) HasSlots() bool {
	return p != nil && (p.MaxRunning > 0 ||
		slices.ContainsFunc(slices.Collect(maps.Values(p.Overrides)), func(r KeyRule) bool { return r.MaxRunning > 0 }))
}

func (p *PerKey) encode() string {
	if p == nil {
		return ""
	}
	exact, patterns := map[string]KeyRule{}, []map[string]any{}
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(p.Overrides), longestFirst) {
		if prefix, suffix, ok := strings.Cut(name, "*"); ok {
			patterns = append(patterns, map[string]any{"prefix": prefix, "suffix": suffix, "rule": p.Overrides[name]})
		} else {
			exact[name] = p.Overrides[name]
		}
	}
	text, _ := json.Marshal(map[string]any{"default": p.KeyRule, "exact": exact, "patterns": patterns}) // plain data
	return string(text)
}

// Limit sets the fleet-wide limits that the owner's claims obey. Zero and nil are none.
// With perKey, jobs are claimed only after Route has moved them.
func (o *Owner) Limit(maxRunning int, perKey *PerKey) {
	o.maxRunning, o.rules = maxRunning, perKey.encode()
}

// Route moves a batch of waiting jobs into their keys' lanes, and reports whether
// more are waiting. It moves none if another instance was first.
func (q *Queue) Route(ctx context.Context) (more bool, err error) {
	r, err := q.call(ctx, peekScript)
	if err != nil {
		return false, err
	}
	now, entries := q.clock.observe(r.time(0)), r.list(2)
	if len(entries) == 0 {
		return false, nil
	}
	lanes := make([]any, 0, 2*len(entries))
	for i := range entries {
		key, replacement := lane(entries.bytes(i), now)
		lanes = append(lanes, key, replacement)
	}
	if r, err = q.call(ctx, routeScript, args{r.text(1)}.section(lanes)...); err != nil {
		return false, err
	}
	return r.int(1) > 0, nil
}

// lane chooses an entry's lane. One that cannot run at its next claim takes the lane of
// the empty key, which has no limits. A delayed job may be due by then, so it takes its own.
func lane(entry []byte, now time.Time) (key, replacement string) {
	j, stamps, err := job.Read(entry)
	if err != nil || stamps.Lost > 0 {
		return "", ""
	}
	relative := j.EnqueuedAt.IsZero() && (j.ExpiresIn > 0 || j.Delay > 0)
	j.Anchor(now)
	if relative && len(entry) < job.MaxSize-100 { // the time spent in the lane counts
		replacement = string(j.Encode())
	}
	if j.Expired(now) {
		return "", replacement
	}
	return j.Key, replacement
}

// WakeLanes has every lane tried again, so that changed limits apply at once.
func (q *Queue) WakeLanes(ctx context.Context) error {
	for from := ""; ; {
		var err error
		if from, err = q.run(ctx, wakeScript, from).Text(); err != nil || from == "" {
			return err
		}
	}
}

// LaneReady reports, by a plain read, whether a lane's turn has come.
func (q *Queue) LaneReady(ctx context.Context) (bool, error) {
	n, err := q.store.client.Do(ctx, "ZCOUNT", q.companion("turns"), "-inf", q.Now().UnixMicro()).Int()
	return n > 0, err
}

// Paused reports whether the queue is paused.
func (q *Queue) Paused(ctx context.Context) (bool, error) {
	return q.store.client.HExists(ctx, q.companion("state"), "paused").Result()
}

// SetPaused stops or resumes claims across the fleet, and reports whether that was a change.
func (q *Queue) SetPaused(ctx context.Context, paused bool) (bool, error) {
	return q.run(ctx, pauseScript, q.store.source, paused).Bool()
}
