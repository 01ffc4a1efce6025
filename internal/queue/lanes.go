package queue

import (
	"context"
	"time"

	"jobd/internal/job"
)

var (
	peekScript   = loadScript("peek")
	routeScript  = loadScript("route")
	reopenScript = loadScript("reopen")
)

// Routing is what one call of Route did.
type Routing struct {
	// More says that further jobs wait to be routed.
	More bool
	// Buried is the size of an oversized entry that went to the dead list, or 0.
	Buried int
}

// Route moves a batch of waiting jobs into their keys' lanes. It moves none if another
// instance was first.
func (q *Queue) Route(ctx context.Context) (Routing, error) {
	var peeked struct {
		Now    int64  `msgpack:"now_us"`
		Digest string `msgpack:"digest"`
		Buried int    `msgpack:"buried"`
	}
	entries, err := q.Run(ctx, peekScript, map[string]any{"source": q.Store().Source()}, &peeked)
	if err != nil || len(entries) == 0 {
		return Routing{More: peeked.Buried > 0, Buried: peeked.Buried}, err
	}
	now := q.Observe(time.UnixMicro(peeked.Now))
	keys, replacements := make([]string, len(entries)), map[int]string{}
	for i, entry := range entries {
		var replacement string
		if keys[i], replacement = lane(entry, now); replacement != "" {
			replacements[i+1] = replacement
		}
	}
	var routed struct {
		Waiting int `msgpack:"waiting"`
	}
	args := map[string]any{"digest": peeked.Digest, "keys": keys, "replacements": replacements}
	_, err = q.Run(ctx, routeScript, args, &routed)
	return Routing{More: routed.Waiting > 0}, err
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

// ReopenLanes has every lane tried again, so that changed limits or a corrected clock apply at once.
func (q *Queue) ReopenLanes(ctx context.Context) error {
	type cursor struct {
		From string `msgpack:"from,omitempty"`
	}
	for at := (cursor{}); ; {
		var next cursor
		if _, err := q.Run(ctx, reopenScript, at, &next); err != nil || next.From == "" {
			return err
		}
		at = next
	}
}

// HasLanes reports whether any lane or wait list has jobs.
func (q *Queue) HasLanes(ctx context.Context) (bool, error) {
	n, err := q.Client().Exists(ctx, q.Companion("turns")).Result()
	return n > 0, err
}

// LaneReady reports, by a plain read, whether a lane's turn has come.
func (q *Queue) LaneReady(ctx context.Context) (bool, error) {
	n, err := q.Client().Do(ctx, "ZCOUNT", q.Companion("turns"), "-inf", q.Now().UnixMicro()).Int()
	return n > 0, err
}
