package lock

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/store/script"
)

// Keeper extends acquired locks, together where it can. It has a goroutine only while it has locks.
type Keeper struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	added   chan struct{}
	// reserved is a client that only renews locks, or nil. After a failure on it, shunned is set for one try. Only run uses them.
	reserved redis.Cmdable
	shunned  bool

	mu     sync.Mutex
	kept   map[*Lock]*kept
	active bool
	wakeAt time.Time
}

type kept struct {
	margin  time.Duration
	onLost  func()
	renewAt time.Time
}

// NewKeeper returns a keeper that works until ctx ends or it is closed.
func NewKeeper(ctx context.Context) *Keeper {
	k := &Keeper{kept: map[*Lock]*kept{}, added: make(chan struct{}, 1)}
	k.ctx, k.cancel = context.WithCancel(ctx)
	return k
}

// RenewingOn has the keeper renew on a client that nothing else keeps busy, since a renewal that waits for
// a connection can come too late. If that client fails, every other try is on the locks' own. It returns k.
func (k *Keeper) RenewingOn(reserved redis.Cmdable) *Keeper {
	k.reserved = reserved
	return k
}

// Add keeps a lock. onLost is called as soon as it is lost, or margin before it could lapse unrenewed.
func (k *Keeper) Add(l *Lock, margin time.Duration, onLost func()) {
	renewAt := time.Now().Add(l.untilRenewal())
	k.mu.Lock()
	defer k.mu.Unlock()
	k.kept[l] = &kept{margin, onLost, renewAt}
	if !k.active {
		k.active = true
		k.running.Go(k.run)
	} else if renewAt.Before(k.wakeAt) {
		select {
		case k.added <- struct{}{}:
		default:
		}
	}
}

// untilRenewal is how soon two thirds of the lock are left. It goes by the lock's age, so that a slow
// reply does not use up the time in which to renew it.
func (l *Lock) untilRenewal() time.Duration { return l.Left() - l.ttl*2/3 }

// Remove stops keeping a lock.
func (k *Keeper) Remove(l *Lock) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.kept, l)
}

// Close waits for the keeper's goroutine to end.
func (k *Keeper) Close() {
	k.cancel()
	k.running.Wait()
}

func (k *Keeper) run() {
	for k.ctx.Err() == nil {
		r := k.review(time.Now())
		for _, onLost := range r.lost {
			onLost()
		}
		switch {
		case r.empty:
			return
		case len(r.due) > 0:
			k.extend(r.due, r.timeout)
		default:
			select {
			case <-k.ctx.Done():
			case <-k.added:
			case <-time.After(r.wait):
			}
		}
	}
}

// round is what the keeper has to do next.
type round struct {
	lost    []func()
	empty   bool
	due     []*Lock
	timeout time.Duration // for renewing them, so that no other lock's loss is noticed late
	wait    time.Duration // if none is due
}

func (k *Keeper) review(now time.Time) round {
	k.mu.Lock()
	defer k.mu.Unlock()
	r := round{timeout: time.Hour, wait: time.Hour}
	for l, s := range k.kept {
		spare := l.Left() - s.margin
		if spare <= 0 {
			r.lost = append(r.lost, s.onLost)
			delete(k.kept, l)
			continue
		}
		r.timeout, r.wait = min(r.timeout, spare, l.ttl/4), min(r.wait, spare, s.renewAt.Sub(now))
		// A lock that is nearly due goes along with one that is.
		if s.renewAt.Sub(now) < l.ttl/10 {
			r.due = append(r.due, l)
		}
	}
	if r.wait > 0 {
		r.due = nil
	}
	r.empty = len(k.kept) == 0
	k.active, k.wakeAt = !r.empty, now.Add(r.wait)
	return r
}

func (k *Keeper) extend(locks []*Lock, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(k.ctx, timeout)
	defer cancel()
	client, batch := locks[0].client, newBatch(renewals(locks), false)
	if k.reserved != nil && !k.shunned {
		client = k.reserved
	}
	script.Run(ctx, client, batch.Calls...)
	err := batch.Finish()
	k.shunned = err != nil && !k.shunned
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, l := range locks {
		pause := l.untilRenewal()
		if err != nil {
			pause = min(l.ttl/10, 250*time.Millisecond)
		}
		if s := k.kept[l]; s != nil {
			s.renewAt = time.Now().Add(pause)
		}
	}
}

// Keep extends one acquired lock until ctx ends. It returns false as soon as the
// lock is lost, or margin before it could lapse unrenewed.
func (l *Lock) Keep(ctx context.Context, margin time.Duration) bool {
	k, lost := NewKeeper(ctx), make(chan struct{})
	defer k.Close()
	k.Add(l, margin, func() { close(lost) })
	select {
	case <-ctx.Done():
		return true
	case <-lost:
		return false
	}
}
