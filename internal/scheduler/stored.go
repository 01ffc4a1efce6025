package scheduler

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"jobd/internal/cronstore"
	"jobd/internal/store"
)

// stored enqueues the ticks of the schedules that are kept in Redis. It holds none of them
// between ticks: it sleeps until the first is due, and then shares the work with the other instances.
type stored struct {
	table   *cronstore.Table
	log     *zap.Logger
	woken   chan struct{}
	watcher watcher
	report  tickReport

	// none says that there was no schedule at the last look.
	none atomic.Bool
	// checked says that the schedules have been compared with Redis's clock since its last step.
	checked bool
	steps   int64
}

func newStored(db *store.Store, log *zap.Logger) *stored {
	s := &stored{table: cronstore.Open(db), log: log, woken: make(chan struct{}, 1), report: tickReport{store: db, log: log}}
	s.watcher = watcher{store: db, channel: s.table.Channel(), wake: s.wake}
	return s
}

func (s *stored) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// awaitedKeys is what the scheduler's poll is to look for while there is no schedule. That costs it
// no command, and finds the first schedule even if its message is lost. It cannot do so on Cluster.
func (s *stored) awaitedKeys() []string {
	if !s.none.Load() || s.table.Store().Cluster() {
		return nil
	}
	return []string{s.table.Key()}
}

// run enqueues ticks until ctx ends.
func (s *stored) run(ctx context.Context) {
	for ctx.Err() == nil {
		stepped := s.table.Stepped()
		wait, err := s.pass(ctx)
		if err != nil {
			s.report.failed(ctx, err)
			wait = cronRetry
		}
		s.report.flush(ctx, wait > 0)
		var timer <-chan time.Time
		if err != nil || len(s.awaitedKeys()) == 0 {
			timer = time.After(wait)
		}
		select {
		case <-ctx.Done():
		case <-stepped:
		case <-s.woken:
		case <-timer:
		}
	}
}

// pass enqueues one batch of ticks, if any is due, and returns how long to wait for the next pass.
func (s *stored) pass(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	first, err := s.table.FirstDue(ctx)
	if err != nil {
		return 0, err
	}
	longest := pollInterval
	if s.watcher.listening.Load() {
		longest = maxSleep
	}
	s.none.Store(first.IsZero())
	s.watcher.needed.Store(!first.IsZero())
	if first.IsZero() {
		return longest, nil
	}
	steps := s.table.Steps()
	if wait := first.Sub(s.table.Now()); wait > 0 && s.checked && steps == s.steps {
		return min(wait, longest), nil
	}

	s.checked = false
	batch, err := s.table.Take(ctx)
	if err != nil {
		return 0, err
	}
	if batch.Rewound > 0 {
		s.log.Warn("Redis's clock has stepped back: the stored schedules go on from the present time", zap.Duration("by", batch.Rewound))
	}
	s.checked, s.steps = !batch.Rewinding, steps
	s.deliver(ctx, batch.Schedules)
	return 0, nil
}

// lasting reports whether an error needs an operator. The lease reports outages for everyone.
func lasting(err error) bool {
	return err != nil && !store.Transient(err) && !errors.Is(err, context.Canceled)
}
