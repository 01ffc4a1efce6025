package queue

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/redisconn"
)

// MaxBlock is the longest that a BLMOVE stays pending in Redis, and so how long
// an instance that has gone may still take an entry into its list.
const MaxBlock = 5 * time.Second

// Waiter blocks until a queue has a job, on a connection of its own.
type Waiter struct {
	client      redis.UniversalClient
	queue, list string
}

// Waiter returns the named instance's waiter.
func (q *Queue) Waiter(owner string) *Waiter {
	return &Waiter{q.store.target.Single(), q.key, q.companion("processing:" + owner)}
}

// Wait moves the next entry into the owner's list, or reports false after
// MaxBlock. The owner's next Exchange finds the entry there, whether or not
// Wait's reply arrived, so after true or an error there has to be one.
// With peek the entry stays where it is, so that the order of the queue is never in doubt.
func (w *Waiter) Wait(peek bool) (bool, error) {
	to, end := w.list, "LEFT"
	if peek {
		to, end = w.queue, "RIGHT"
	}
	ctx, cancel := context.WithTimeout(context.Background(), MaxBlock+2*time.Second)
	defer cancel()
	err := w.client.Process(ctx, redisconn.Once{Cmder: redis.NewStringCmd(ctx, "blmove", w.queue, to, "RIGHT", end, MaxBlock.Seconds())})
	if errors.Is(err, redis.Nil) {
		return false, nil
	}
	return err == nil, err
}

// Close interrupts Wait, which a context cannot.
func (w *Waiter) Close() error { return w.client.Close() }
