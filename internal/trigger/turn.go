package trigger

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
	"jobd/internal/lock"
)

// turn is one instance's hold on a trigger's lock.
type turn struct {
	lock *lock.Lock
	// key is the lock's key, and the channel on which its release is announced.
	key   string
	until atomic.Pointer[time.Time]
}

// valid reports whether the lock is certain not to have lapsed. A process that was
// frozen learns it here before any timer has told it.
func (u *turn) valid() bool { return time.Now().Before(*u.until.Load()) }

// renew acquires or extends the lock.
func (u *turn) renew(ctx context.Context, ttl time.Duration, how func(context.Context) (bool, error)) (bool, error) {
	until := time.Now().Add(ttl)
	ctx, cancel := context.WithTimeout(ctx, ttl/4)
	defer cancel()
	held, err := how(ctx)
	if held {
		u.until.Store(&until)
	}
	return held, err
}

// takeTurns calls read whenever this instance holds the lock, and again if it fails.
func (t *Trigger) takeTurns(ctx context.Context, kind string, read func(context.Context, *turn) error) {
	name := "jobd:trigger:" + t.Queue.Name() + ":" + kind + ":" + t.Source
	u := &turn{lock: lock.New(t.Store.Client(), t.Store.Prefix(), name, job.NewRef(), t.ttl()), key: t.Store.Prefix() + "lock:" + name}
	for t.persist(ctx, "cannot take the trigger's lock", func() error { return t.await(ctx, u) }) {
		held, end := context.WithCancel(ctx)
		var keeping sync.WaitGroup
		keeping.Go(func() {
			defer end()
			t.keep(held, u)
		})
		t.persist(held, "cannot take from the "+kind, func() error {
			defer t.Observer.Active(false)
			return read(held, u)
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
	if u.lock.Release(parting) == nil {
		t.Store.Client().Publish(parting, u.key, "")
	}
}

// await takes the lock. It sleeps until the lock could lapse or its holder gives it up.
func (t *Trigger) await(ctx context.Context, u *turn) error {
	if held, err := u.renew(ctx, t.ttl(), u.lock.Acquire); held || err != nil {
		return err
	}
	client := t.Store.Client()
	subscription := client.Subscribe(ctx, u.key)
	defer subscription.Close()
	// Each confirmation of the subscription wakes it too, for a release that came just before.
	released := subscription.ChannelWithSubscriptions(redis.WithChannelHealthCheckInterval(maxTenure))
	for {
		left, err := client.PTTL(ctx, u.key).Result()
		if err != nil {
			return err
		}
		if left < 0 {
			if held, err := u.renew(ctx, t.ttl(), u.lock.Acquire); held || err != nil {
				return err
			}
			left = t.ttl() / 2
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

// keep extends the lock until it is lost or ctx ends.
func (t *Trigger) keep(ctx context.Context, u *turn) {
	for pause := t.ttl() / 2; sleep(ctx, pause) && u.valid(); {
		held, err := u.renew(ctx, t.ttl(), u.lock.Extend)
		switch {
		case err != nil:
			pause = t.ttl() / 20
		case !held:
			return
		default:
			pause = time.Until(*u.until.Load()) - t.ttl()/2
		}
	}
}
