// Package scheduler moves jobs to their queue when their time has come.
// Every instance does so for its own queues; Redis makes each move once.
package scheduler

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/queue"
)

const (
	// A job that is added a second ahead is seen by a poll before it is due.
	pollInterval = 950 * time.Millisecond
	horizon      = time.Second
	// minPause gathers jobs that fall due close together into one call.
	minPause = 5 * time.Millisecond
)

// Scheduler promotes the entries of one timetable.
type Scheduler struct {
	table *queue.Timetable
	// relay, if set, takes promoted entries the rest of their way.
	relay *Relay
	log   *zap.Logger

	mu    sync.Mutex
	due   time.Time // when an entry is known to be due, by the host's clock
	moved chan struct{}
}

// ForQueue returns the scheduler of a queue's delayed jobs and retries.
func ForQueue(q *queue.Queue, log *zap.Logger) *Scheduler {
	return &Scheduler{table: q.Timetable(), log: log, moved: make(chan struct{}, 1)}
}

// Shared returns the scheduler of scheduled:jobs.
func Shared(store *queue.Store, log *zap.Logger) *Scheduler {
	return &Scheduler{table: store.Timetable(), relay: NewRelay(store.Outbox(), log), log: log, moved: make(chan struct{}, 1)}
}

// Expect says that an entry is due after the wait, which may be sooner than a poll would notice.
func (s *Scheduler) Expect(wait time.Duration) {
	at := time.Now().Add(wait)
	s.mu.Lock()
	defer s.mu.Unlock()
	if wait > horizon || !s.due.IsZero() && !at.Before(s.due) {
		return
	}
	s.due = at
	select {
	case s.moved <- struct{}{}:
	default:
	}
}

// untilDue is the time to the expected entry. When that has passed, it forgets the entry.
func (s *Scheduler) untilDue() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.due.IsZero() {
		return pollInterval
	}
	wait := time.Until(s.due)
	if wait <= 0 {
		s.due = time.Time{}
	}
	return wait
}

// Run promotes entries until ctx ends.
func (s *Scheduler) Run(ctx context.Context) error {
	var relaying sync.WaitGroup
	defer relaying.Wait()
	if s.relay != nil {
		relaying.Go(func() { s.relay.Run(ctx) })
	}
	var nextPoll time.Time
	var failure error
	// An outbox may hold what a call staged before its reply was lost, or before a crash.
	unsure := true
	for ctx.Err() == nil {
		wait := s.untilDue()
		if wait > 0 && time.Now().Before(nextPoll) {
			select {
			case <-ctx.Done():
			case <-s.moved:
			case <-time.After(min(wait, time.Until(nextPoll))):
			}
			continue
		}
		nextPoll = time.Now().Add(pollInterval)
		err := s.pass(ctx, wait <= 0 || unsure)
		if err != nil && failure == nil && ctx.Err() == nil && !queue.Transient(err) {
			s.log.Error("cannot move due jobs; will keep trying", zap.Error(err))
		}
		failure, unsure = err, err != nil
	}
	return nil
}

// pass promotes one batch. Unless something is known to be due, it first asks with a plain read.
func (s *Scheduler) pass(ctx context.Context, known bool) error {
	if !known {
		if due, err := s.table.DueWithin(ctx, horizon); err != nil || !due {
			return err
		}
	}
	p, err := s.table.Promote(ctx, horizon)
	if err != nil {
		return err
	}
	if p.More && p.Wait > 0 {
		s.Expect(max(p.Wait, minPause))
	} else if p.More {
		s.Expect(0)
	}
	if s.relay != nil {
		s.relay.Wake()
	}
	return nil
}
