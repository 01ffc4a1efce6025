package queue

import (
	"context"
)

var reopenScript = loadScript("reopen")

// ReopenLanes has every lane tried again, so that changed limits or a corrected clock apply at once.
func (q *Queue) ReopenLanes(ctx context.Context) error {
	type cursor struct {
		Priority *int   `msgpack:"priority"`
		From     string `msgpack:"from,omitempty"`
		Done     bool   `msgpack:"done,omitempty"`
	}
	for at := (cursor{}); ; {
		var next cursor
		if _, err := q.Run(ctx, reopenScript, at, &next); err != nil || next.Done {
			return err
		}
		at = next
	}
}

// HasLanes reports whether any lane or wait list has jobs.
func (q *Queue) HasLanes(ctx context.Context) (bool, error) {
	n, err := q.Client().Exists(ctx, q.Companion("turns"), q.Companion("priorities")).Result()
	return n > 0, err
}

// LaneReady reports, by plain reads, whether a lane's turn may have come.
func (q *Queue) LaneReady(ctx context.Context) (bool, error) {
	pipe := q.Client().Pipeline()
	due := pipe.Do(ctx, "ZCOUNT", q.Companion("turns"), "-inf", q.Now().UnixMicro())
	prioritized := pipe.Exists(ctx, q.Companion("priorities"))
	_, err := pipe.Exec(ctx)
	n, _ := due.Int()
	return n > 0 || prioritized.Val() > 0, err
}
