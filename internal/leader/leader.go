// Package leader runs a function on one instance of the fleet at a time.
// Two may overlap briefly, so the function has to be safe without that promise.
package leader

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"jobd/internal/lock"
	"jobd/internal/nap"
	"jobd/internal/queue"
)

const (
	lockName = "jobd:leader"
	// checkEvery is how many polls pass between looks at the lock's TTL.
	checkEvery = 10
)

// Current is the name of the leading instance, or "".
func Current(ctx context.Context, store *queue.Store) (string, error) {
	return lock.New(store.Client(), store.Prefix(), lockName, "", 0).Holder(ctx)
}

// Election is an instance's standing for leader.
type Election struct {
	Store *queue.Store
	TTL   time.Duration
	Log   *zap.Logger

	leading atomic.Bool
}

// Leading reports whether this instance holds the leader's lock.
func (e *Election) Leading() bool { return e.leading.Load() }

// Run stands under a name until ctx ends, and calls lead for each time in office.
// lead's context ends with the office.
func (e *Election) Run(ctx context.Context, name string, lead func(context.Context)) {
	l := lock.New(e.Store.Client(), e.Store.Prefix(), lockName, name, e.TTL)
	for poll := 0; ctx.Err() == nil; poll++ {
		// Errors are left to the lease, which reports on Redis for everyone.
		if holder, err := l.Holder(ctx); err == nil && (holder == "" || holder == name) {
			if won, _ := l.Acquire(ctx); won {
				e.hold(ctx, l, lead)
			}
		} else if err == nil && poll%checkEvery == 0 {
			e.shorten(ctx, l.Key(), holder)
		}
		nap.For(ctx, min(e.TTL/10, time.Second))
	}
}

// shorten cuts the lock's TTL to its holder's lease. It is longer after Redis's clock has
// stepped back, and a leader that died meanwhile would keep the office for that long.
func (e *Election) shorten(ctx context.Context, key, holder string) {
	left := e.Store.Client().PTTL(ctx, key).Val()
	if left <= e.TTL+queue.StepThreshold {
		return
	}
	instances, err := e.Store.Instances(ctx)
	ttl := e.TTL
	for _, in := range instances {
		if in.Name == holder {
			ttl = max(ttl, in.Lease())
		}
	}
	if err == nil && left > ttl+queue.StepThreshold {
		_, _ = lock.New(e.Store.Client(), e.Store.Prefix(), lockName, holder, ttl).Extend(ctx) // The next check tries again.
	}
}

func (e *Election) hold(ctx context.Context, l *lock.Lock, lead func(context.Context)) {
	e.Log.Info("now the leader")
	e.leading.Store(true)
	office, end := context.WithCancel(ctx)
	var leading sync.WaitGroup
	leading.Go(func() { lead(office) })

	kept := l.Keep(ctx, 0)
	end()
	e.leading.Store(false)
	leading.Wait()
	if !kept {
		e.Log.Warn("no longer the leader")
		return
	}
	release, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = l.Release(release) // otherwise it lapses
}
