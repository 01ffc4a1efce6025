// Package trigger turns a channel's messages and a stream's entries into jobs.
//
// One instance at a time holds a trigger's lock and reads for the fleet. A channel
// needs that, since every subscriber gets every message. A stream is safe without
// it, and uses it to keep its order.
package trigger

import (
	"context"
	"embed"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"jobd/internal/events"
	"jobd/internal/queue"
	"jobd/internal/sleep"
	"jobd/internal/store"
)

const (
	// maxLockTTL caps the lock's TTL well below the life of an acknowledged entry's marker.
	maxLockTTL = 30 * time.Second
	// callTimeout bounds a call that moves no message.
	callTimeout = 2 * time.Second
)

//go:embed lua
var sources embed.FS

// Observer counts what happens to one trigger's messages.
type Observer interface {
	Active(reading bool)
	Delivered(messages int)
	Dropped(messages int)
}

// Trigger feeds one queue from one channel or stream.
type Trigger struct {
	Store *store.Store
	Queue *queue.Queue
	// Source is the name, without prefix, of a stream if Stream is set and else of a channel.
	Source string
	Stream bool
	// FromNow has a stream that the queue has never read start at its end.
	FromNow bool
	// Lease is how long the fleet waits for a reader that has died.
	Lease    time.Duration
	Observer Observer
	Log      *zap.Logger
}

// Run reads whenever this instance has the lock, until ctx ends.
func (t *Trigger) Run(ctx context.Context) {
	if t.Stream {
		t.readUnderLock(ctx, "stream", newStream(t).read)
		return
	}
	c := &channel{Trigger: t, buffer: newBuffer()}
	var delivering sync.WaitGroup
	delivering.Go(func() { c.deliver(ctx) })
	t.readUnderLock(ctx, "channel", c.listen)
	c.buffer.close()
	delivering.Wait()
}

// address is the source's name in Redis.
func (t *Trigger) address() string {
	name, isEvents := events.QueueOf(t.Source)
	switch {
	case !isEvents:
		return t.Store.Prefix() + t.Source
	case t.Stream:
		return events.Stream(queue.New(t.Store, name))
	}
	return events.Channel(queue.New(t.Store, name))
}

func (t *Trigger) ttl() time.Duration { return min(t.Lease, maxLockTTL) }

// persist calls try until it succeeds or ctx ends, and logs a failure twice a minute at most.
func (t *Trigger) persist(ctx context.Context, complaint string, try func() error) (ok bool) {
	pauses := sleep.Backoff(50*time.Millisecond, 2*time.Second)
	var logged time.Time
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		began := time.Now()
		err := try()
		if time.Since(began) > pauses.MaxInterval { // It worked for a while, so this is a new failure.
			pauses.Reset()
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(err error, _ time.Duration) {
		if time.Since(logged) > 30*time.Second {
			logged = time.Now()
			t.Log.Warn(complaint+"; will keep trying", zap.Error(err))
		}
	}))
	return err == nil
}

// linger returns a context that ends a while after ctx does, so that work in hand can finish.
func linger(ctx context.Context) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		sleep.For(later, callTimeout)
		cancel()
	})
	return later, func() {
		stop()
		cancel()
	}
}
