package inspect

import (
	"context"

	"jobd/internal/queue"
)

const WaitLanePrefix = waitLanePrefix

var TakeScript = takeScript

// Walk calls visit with each page of one of a queue's companions.
func Walk(ctx context.Context, q *queue.Queue, name string, sorted bool, visit func([]Item) ([]int, error)) error {
	return container{KeyGroup: q.KeyGroup, name: name, sorted: sorted}.walk(ctx, visit)
}
