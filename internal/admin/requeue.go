package admin

import (
	"cmp"
	"context"
	"errors"

	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
)

// ErrNotRequeued means that Requeue gave up waiting for a running job.
var ErrNotRequeued = errors.New("a running job has not stopped in time: if its instance is gone, another will recover it; if that instance is of an older release, upgrade it")

// Requeue stops the running jobs that f selects, on whichever instance has them, and puts
// them back with no attempt spent. A job that finishes first is not counted.
func Requeue(ctx context.Context, q *queue.Queue, f Filter, done func(Job)) (int, error) {
	running, err := listRunning(ctx, q, f)
	if err != nil || len(running) == 0 {
		return 0, err
	}
	waiting, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	requeued, err := inspect.RequeueRunning(waiting, q, running)
	if err != nil && errors.Is(waiting.Err(), context.DeadlineExceeded) {
		err = cmp.Or(ctx.Err(), ErrNotRequeued)
	}
	for _, item := range requeued {
		if done != nil {
			done(describe(item))
		}
	}
	return len(requeued), err
}

// listRunning lists the running jobs that a filter selects, within its caps.
func listRunning(ctx context.Context, q *queue.Queue, f Filter) (running []inspect.Item, err error) {
	if f.Most > 0 && (f.Limit == 0 || f.Most < f.Limit) {
		f.Limit = f.Most
	}
	_, err = listOnce(ctx, q, Running, f, func(j Job) error {
		running = append(running, j.Item)
		return nil
	})
	return running, err
}
