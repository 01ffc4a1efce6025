// Package lease keeps the one lease under which an instance holds all its jobs.
package lease

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"jobd/internal/job"
	"jobd/internal/queue"
)

// Term is the time for which an instance goes by one name. It ends for good when
// the lease is revoked. The instance then takes a new name, so that a late call
// under the old one has no effect.
type Term struct {
	Name string

	ctx     context.Context
	end     context.CancelFunc
	length  time.Duration
	renewed atomic.Pointer[renewal]
}

type renewal struct {
	sent        time.Time // when the last heartbeat that succeeded was sent
	steadySince time.Time // when the present run of successes began; zero after a failure
}

// Context ends with the term.
func (t *Term) Context() context.Context { return t.ctx }

// End gives the term up, on learning that it was fenced.
func (t *Term) End() { t.end() }

// Left is how long the lease is sure to last without another renewal.
func (t *Term) Left() time.Duration {
	if t.ctx.Err() != nil {
		return 0
	}
	return t.length - time.Since(t.renewed.Load().sent)
}

// Steady is how long Redis has been taking this instance's heartbeats without a break.
func (t *Term) Steady() time.Duration {
	r := t.renewed.Load()
	if r.steadySince.IsZero() || t.overdue(r) {
		return 0
	}
	return time.Since(r.steadySince)
}

func (t *Term) overdue(r *renewal) bool { return time.Since(r.sent) > t.length*2/3 }

// Keeper takes a lease, renews it, and takes another if it is lost.
type Keeper struct {
	store   *queue.Store
	about   func() queue.About
	log     *zap.Logger
	refresh chan struct{}

	mu      sync.Mutex
	term    *Term
	next    chan struct{} // closed when term changes
	failure error
}

// New returns a keeper. about is read at every heartbeat.
func New(store *queue.Store, about func() queue.About, log *zap.Logger) *Keeper {
	return &Keeper{store: store, about: about, log: log, refresh: make(chan struct{}, 1), next: make(chan struct{})}
}

// Refresh sends a heartbeat soon, because what about returns has changed.
func (k *Keeper) Refresh() {
	select {
	case k.refresh <- struct{}{}:
	default:
	}
}

// Await returns the current term as soon as there is one, or nil if ctx ends first.
func (k *Keeper) Await(ctx context.Context) *Term {
	for ctx.Err() == nil {
		k.mu.Lock()
		term, next := k.term, k.next
		k.mu.Unlock()
		if term != nil && term.ctx.Err() == nil {
			return term
		}
		select {
		case <-ctx.Done():
		case <-next:
		}
	}
	return nil
}

// Up reports whether the instance has a lease and Redis took its last heartbeat.
func (k *Keeper) Up() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.failure == nil && k.term != nil && k.term.Left() > 0
}

// Run keeps a lease until ctx ends, and then gives it up.
func (k *Keeper) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		about := k.about()
		term := &Term{Name: queue.ProcessName() + "-" + job.NewRef()[:8], length: about.Lease()}
		term.ctx, term.end = context.WithCancel(ctx)
		k.hold(term)
		term.end()
		if term.renewed.Load() == nil {
			continue
		}
		if ctx.Err() == nil {
			k.log.Warn("lost the lease: stopping this instance's jobs, which others have taken over", zap.String("instance", term.Name))
		}
		resign, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		_ = k.store.Resign(resign, term.Name) // otherwise it lapses
		cancel()
	}
	return nil
}

// hold sends heartbeats until the term ends or its lease is found revoked.
func (k *Keeper) hold(term *Term) {
	longest := min(term.length/20, time.Second)
	retries := &backoff.ExponentialBackOff{InitialInterval: longest / 4, MaxInterval: longest, Multiplier: 2, RandomizationFactor: 0.2}
	for term.ctx.Err() == nil {
		last, sent := term.renewed.Load(), time.Now()
		call, cancel := context.WithTimeout(term.ctx, max(term.length/5, 500*time.Millisecond))
		alive, err := k.store.Heartbeat(call, term.Name, k.about(), last == nil)
		cancel()
		if term.ctx.Err() != nil {
			return
		}
		k.report(err)

		pause := term.length / 3
		switch {
		case err != nil:
			pause = retries.NextBackOff()
			if last != nil {
				term.renewed.Store(&renewal{sent: last.sent})
			}
		case !alive:
			return
		case last == nil || last.steadySince.IsZero() || term.overdue(last):
			term.renewed.Store(&renewal{sent, time.Now()})
		default:
			term.renewed.Store(&renewal{sent, last.steadySince})
		}
		if err == nil {
			retries.Reset()
			if last == nil {
				k.begin(term)
			}
		}
		select {
		case <-term.ctx.Done():
		case <-k.refresh:
		case <-time.After(pause):
		}
	}
}

func (k *Keeper) begin(term *Term) {
	k.log.Info("joined the fleet", zap.String("instance", term.Name))
	k.mu.Lock()
	defer k.mu.Unlock()
	close(k.next)
	k.term, k.next = term, make(chan struct{})
}

// report logs the start and the end of an outage.
func (k *Keeper) report(err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err != nil && k.failure == nil {
		k.log.Error("cannot renew the lease in Redis; running jobs go on while jobd keeps trying", zap.Error(err))
	} else if err == nil && k.failure != nil {
		k.log.Info("Redis is back")
	}
	k.failure = err
}
