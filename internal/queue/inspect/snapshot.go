package inspect

import (
	"context"

	"jobd/internal/queue"
)

var snapshotScript = loadScript("snapshot")

// Snapshot returns the running jobs and a bounded number of those that are nearest to
// running, as they were at one instant. Unlike Browse, it cannot miss a job because it moves.
func Snapshot(ctx context.Context, q *queue.Queue) ([]Item, error) {
	var r struct {
		States []State `msgpack:"states"`
	}
	entries, err := q.Run(ctx, snapshotScript, nil, &r)
	if err != nil {
		return nil, err
	}
	items := make([]Item, len(entries))
	for i, entry := range entries {
		items[i] = Item{Entry: entry, State: r.States[i]}
	}
	return items, nil
}
