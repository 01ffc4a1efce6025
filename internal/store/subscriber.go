package store

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"
)

// subscriber shares one subscription among the callers of Listen, while there are any.
type subscriber struct {
	mu        sync.Mutex
	sub       *redis.PubSub
	listeners map[string]chan struct{}
}

// Listen signals woken when a message arrives on a channel, until leave is called.
// A channel has one listener at a time.
func (s *Store) Listen(ctx context.Context, channel string) (woken chan struct{}, leave func()) {
	b := &s.subscriber
	woken = make(chan struct{}, 1)
	b.mu.Lock()
	if b.sub == nil {
		b.sub, b.listeners = s.client.Subscribe(ctx), map[string]chan struct{}{}
		go b.dispatch(b.sub.Channel()) // it ends with the subscription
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

func (b *subscriber) dispatch(messages <-chan *redis.Message) {
	for m := range messages {
		b.mu.Lock()
		select {
		case b.listeners[m.Channel] <- struct{}{}:
		default:
		}
		b.mu.Unlock()
	}
}
