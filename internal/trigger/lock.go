package trigger

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
	"jobd/internal/limit/lock"
	"jobd/internal/store"
)

// readUnderLock calls read whenever this instance holds the lock, and again if it fails.
func (t *Trigger) readUnderLock(ctx context.Context, kind string, read func(context.Context, *lock.Lock) error) {
	name := "jobd:trigger:" + t.Queue.Name() + ":" + kind + ":" + t.Source
	l := lock.New(t.Store.Client(), t.Store.Prefix(), name, job.NewRef(), t.ttl())
	for t.persist(ctx, "cannot take the trigger's lock", func() error { return t.await(ctx, l, name) }) {
		locked, end := context.WithCancel(ctx)
		var keeping sync.WaitGroup
		keeping.Go(func() {
			defer end()
			l.Keep(locked, 0)
		})
		t.persist(locked, "cannot take from the "+kind, func() error {
			defer t.Observer.Active(false)
			return read(locked, l)
		})
		end()
		keeping.Wait()
		if ctx.Err() != nil {
			break
		}
		t.Log.Warn("lost the trigger's lock")
	}
	// An attempt that ctx cut short may have taken the lock too. If this fails, it lapses.
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if l.Release(parting) == nil {
		t.Store.Client().Publish(parting, l.Key(), "")
	}
}

// await takes the lock. It sleeps until the lock could lapse or its holder gives it up,
// which is announced on the channel that is named like the lock.
func (t *Trigger) await(ctx context.Context, l *lock.Lock, name string) error {
	acquire := func() (bool, error) {
		call, cancel := context.WithTimeout(ctx, t.ttl()/4)
		defer cancel()
		return l.Acquire(call)
	}
	if won, err := acquire(); won || err != nil {
		return err
	}
	client := t.Store.Client()
	subscription := client.Subscribe(ctx, l.Key())
	defer subscription.Close()
	// Each confirmation of the subscription wakes it too, for a release that came just before.
	released := subscription.ChannelWithSubscriptions(redis.WithChannelHealthCheckInterval(maxLockTTL))
	for {
		left, err := client.PTTL(ctx, l.Key()).Result()
		if err != nil {
			return err
		}
		if left < 0 {
			if won, err := acquire(); won || err != nil {
				return err
			}
			left = t.ttl() / 2
		}
		if left > maxLockTTL+store.StepThreshold {
			// Redis's clock has stepped back, and a holder that died meanwhile would keep the lock for that long.
			if err := t.shorten(ctx, l, name); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case _, open := <-released:
			if !open {
				return redis.ErrClosed
			}
		case <-time.After(min(left, t.ttl()) + time.Millisecond):
		}
	}
}

// shorten gives the lock the longest TTL that any holder may have asked for.
func (t *Trigger) shorten(ctx context.Context, l *lock.Lock, name string) error {
	holder, err := l.Holder(ctx)
	if err == nil {
		_, err = lock.New(t.Store.Client(), t.Store.Prefix(), name, holder, maxLockTTL).Extend(ctx)
	}
	return err
}
