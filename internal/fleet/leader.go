package fleet

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"jobd/internal/limit/lock"
	"jobd/internal/sleep"
	"jobd/internal/store"
)

const (
	lockName = "jobd:leader"
	// checkEvery is how many polls pass between looks at the lock's TTL.
	checkEvery = 10
)

// Leader is the name of the leading instance, or "".
func Leader(ctx context.Context, db *store.Store) (string, error) {
	return lock.New(db.Client(), db.Prefix(), lockName, "", 0).Holder(ctx)
}

// Election runs a function on one instance of the fleet at a time. Two may overlap
// briefly, so the function has to be safe without that promise.
type Election struct {
	Store *store.Store
	TTL   time.Duration
	Log   *zap.Logger

	leading atomic.Bool
}

// Leading reports whether this instance holds the leader's lock.
func (e *Election) Leading() bool { return e.leading.Load() }

// Run competes under a name until ctx ends, and calls lead each time that it wins.
// lead's context ends when the leadership does.
func (e *Election) Run(ctx context.Context, name string, lead func(context.Context)) {
	l := lock.New(e.Store.Client(), e.Store.Prefix(), lockName, name, e.TTL)
	for poll := 0; ctx.Err() == nil; poll++ {
		// The lease's keeper logs an outage of Redis, so errors are ignored here.
		if holder, err := l.Holder(ctx); err == nil && (holder == "" || holder == name) {
			if won, _ := l.Acquire(ctx); won {
				e.hold(ctx, l, lead)
			}
		} else if err == nil && poll%checkEvery == 0 {
			e.shorten(ctx, l.Key(), holder)
		}
		sleep.For(ctx, min(e.TTL/10, time.Second))
	}
}

// shorten cuts the lock's TTL to its holder's lease. It is longer after Redis's clock has
// stepped back, and a leader that died meanwhile would keep the lock for that long.
func (e *Election) shorten(ctx context.Context, key, holder string) {
	left := e.Store.Client().PTTL(ctx, key).Val()
	if left <= e.TTL+store.StepThreshold {
		return
	}
	instances, err := Instances(ctx, e.Store)
	ttl := e.TTL
	for _, in := range instances {
		if in.Name == holder {
			ttl = max(ttl, in.Lease())
		}
	}
	if err == nil && left > ttl+store.StepThreshold {
		_, _ = lock.New(e.Store.Client(), e.Store.Prefix(), lockName, holder, ttl).Extend(ctx) // The next check tries again.
	}
}

func (e *Election) hold(ctx context.Context, l *lock.Lock, lead func(context.Context)) {
	e.Log.Info("now the leader")
	e.leading.Store(true)
	leadership, end := context.WithCancel(ctx)
	var leading sync.WaitGroup
	leading.Go(func() { lead(leadership) })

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
