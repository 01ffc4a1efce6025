package trigger

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"jobd/internal/events"
	"jobd/internal/limit/lock"
	"jobd/internal/queue"
	"jobd/internal/sleep"
)

var errLapsed = errors.New("the trigger's lock has lapsed")

// channel keeps reading while its queue is slow, because Redis disconnects a subscriber that falls behind.
type channel struct {
	*Trigger
	buffer *buffer

	mu       sync.Mutex
	unlogged int
	logged   time.Time
}

func (c *channel) subscribe(ctx context.Context) *redis.PubSub {
	if name, isEvents := events.QueueOf(c.Source); isEvents {
		return queue.New(c.Store, name).SubscribeToEvents(ctx)
	}
	return c.Store.Client().Subscribe(ctx, c.address())
}

// listen fills the buffer until ctx ends or the connection fails.
func (c *channel) listen(ctx context.Context, l *lock.Lock) error {
	subscription := c.subscribe(ctx)
	ctx, cancel := context.WithCancel(ctx)
	var pinging sync.WaitGroup
	defer pinging.Wait()
	defer cancel()
	pinging.Go(func() {
		defer subscription.Close() // nothing else interrupts a blocked read
		for sleep.For(ctx, c.ttl()) {
			_ = subscription.Ping(ctx) // the reader notices the silence
		}
	})
	for {
		received, err := subscription.ReceiveTimeout(ctx, c.ttl()+callTimeout)
		if err != nil {
			return err
		}
		if l.Left() <= 0 { // another instance may have had this message
			return errLapsed
		}
		switch r := received.(type) {
		case *redis.Subscription:
			c.Observer.Active(true)
			c.Log.Info("subscribed to the channel")
		case *redis.Message:
			if !c.buffer.add(fromChannel(c.Source, r.Payload)) {
				c.drop(1)
			}
		}
	}
}

// deliver empties the buffer into the queue until it is closed. Once ctx has ended it does not wait long.
func (c *channel) deliver(ctx context.Context) {
	ctx, cancel := linger(ctx)
	defer cancel()
	for batch := c.buffer.take(); batch != nil; batch = c.buffer.take() {
		jobs := NewChannelBatch(c.Queue, batch)
		if c.persist(ctx, "cannot enqueue the channel's messages", func() error { return jobs.Send(ctx) }) {
			c.Observer.Delivered(len(batch))
			c.drop(0)
		} else {
			c.drop(len(batch))
		}
	}
	c.logged = time.Time{} // the listener has ended
	c.drop(0)
}

// drop counts lost messages, and logs the total since its last line every ten seconds at most.
func (c *channel) drop(messages int) {
	c.Observer.Dropped(messages)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unlogged += messages; c.unlogged > 0 && time.Since(c.logged) > 10*time.Second {
		c.Log.Error("dropped messages that the queue did not take in time: use a stream if none may be lost", zap.Int("messages", c.unlogged))
		c.unlogged, c.logged = 0, time.Now()
	}
}
