package queue

import (
	"context"
	"time"

	"jobd/internal/sleep"
	"jobd/internal/store"
)

// Await waits for the end of a job that was enqueued with Reply set. A message
// wakes it, and it also polls, since messages can be lost or forbidden. It keeps
// waiting through a Redis outage.
func (q *Queue) Await(ctx context.Context, ref string) (*Record, error) {
	key := q.Companion("reply:" + ref)
	woken, leave := q.Store().Listen(ctx, q.Key()+":reply:"+ref)
	defer leave()
	pauses := sleep.Backoff(time.Millisecond, 500*time.Millisecond)
	for {
		r, err := q.record(ctx, key)
		if r != nil {
			q.Client().Unlink(ctx, key) // it expires anyway
			return r, nil
		}
		if err != nil && ctx.Err() == nil && !store.Transient(err) {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-woken:
		case <-time.After(pauses.NextBackOff()):
		}
	}
}
