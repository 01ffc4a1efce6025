package queue

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Await waits for the end of a job that was enqueued with Reply set. A message
// wakes it, and it also polls, since messages can be lost or forbidden. It rides
// out a Redis outage, as the job does.
func (q *Queue) Await(ctx context.Context, ref string) (*Record, error) {
	key := q.companion("reply:" + ref)
	woken, leave := q.store.bells.listen(ctx, q.store.client, q.key+":reply:"+ref)
	defer leave()
	for pause := time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		r, err := q.record(ctx, key)
		if r != nil {
			q.store.client.Unlink(ctx, key) // it expires anyway
			return r, nil
		}
		if err != nil && ctx.Err() == nil && !Transient(err) {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-woken:
		case <-time.After(pause):
		}
	}
}

// bells shares one subscription among the callers of Await, while there are any.
type bells struct {
	mu        sync.Mutex
	sub       *redis.PubSub
	listeners map[string]chan struct{}
}

func (b *bells) listen(ctx context.Context, client redis.UniversalClient, channel string) (woken chan struct{}, leave func()) {
	woken = make(chan struct{}, 1)
	b.mu.Lock()
	if b.sub == nil {
		b.sub, b.listeners = client.Subscribe(ctx), map[string]chan struct{}{}
		go b.ring(b.sub.Channel()) // it ends with the subscription
	}
	sub := b.sub
	b.listeners[channel] = woken
	b.mu.Unlock()
	_ = sub.Subscribe(ctx, channel)

	return woken, func() {
		b.mu.Lock()
		delete(b.listeners, channel)
		last := len(b.listeners) == 0 && b.sub == sub
		if last {
			b.sub = nil
		}
		b.mu.Unlock()
		if last {
			_ = sub.Close()
		} else {
			_ = sub.Unsubscribe(context.WithoutCancel(ctx), channel)
		}
	}
}

func (b *bells) ring(messages <-chan *redis.Message) {
	for m := range messages {
		b.mu.Lock()
		select {
		case b.listeners[m.Channel] <- struct{}{}:
		default:
		}
		b.mu.Unlock()
	}
}
