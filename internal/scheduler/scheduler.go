// Package scheduler moves jobs to their queue when their time has come.
// Every instance does so for its own queues; Redis makes each move once.
// It also enqueues the ticks of cron entries, from the file and from Redis.
package scheduler

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/queue"
	"jobd/internal/sleep"
	"jobd/internal/store"
)

const (
	// A job that is added a second ahead is seen by a poll before it is due.
	pollInterval = 950 * time.Millisecond
	horizon      = time.Second
)

// Scheduler promotes the due jobs of an instance's queues and of scheduled:jobs, and
// empties their outboxes. One goroutine polls for all of them, and a few more do the work.
type Scheduler struct {
	store  *store.Store
	log    *zap.Logger
	pool   pool
	stored *stored
	// ctx ends the calls to Redis once Run is over.
	ctx    context.Context
	cancel context.CancelFunc

	mu     sync.Mutex
	movers map[*Mover]bool
	polls  int
}

// New returns a scheduler that has no queues yet.
func New(db *store.Store, log *zap.Logger) *Scheduler {
	s := &Scheduler{store: db, log: log, stored: newStored(db, log), movers: map[*Mover]bool{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Add looks after a queue until the mover is closed.
func (s *Scheduler) Add(q *queue.Queue, log *zap.Logger) *Mover {
	m := s.newMover(q.ScheduledSet(), q.Outbox(), log)
	m.agenda = newAgenda(m, q)
	m.agenda.wake()
	return s.start(m)
}

func (s *Scheduler) start(m *Mover) *Mover {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.movers[m] = true
	m.Expect(0)
	m.Forward() // An instance that crashed may have left a batch.
	return m
}

// Run polls, and enqueues the ticks of the stored schedules, until ctx ends.
func (s *Scheduler) Run(ctx context.Context) error {
	var ticking sync.WaitGroup
	defer ticking.Wait()
	ticking.Go(func() { s.stored.run(ctx) })
	ticking.Go(func() { s.stored.watcher.run(ctx) })
	shared := s.start(s.newMover(queue.SharedSet(s.store), queue.SharedOutbox(s.store), s.log))
	for next := time.Now().Add(pollInterval); sleep.For(ctx, time.Until(next)); {
		next = time.Now().Add(pollInterval)
		s.poll(ctx)
	}
	s.cancel()
	shared.Close()
	return nil
}

// poll wakes every mover that may have work.
func (s *Scheduler) poll(ctx context.Context) {
	s.mu.Lock()
	movers := slices.Collect(maps.Keys(s.movers))
	s.mu.Unlock()

	var idle []*Mover
	var sets []*queue.ScheduledSet
	var agendas []*agenda
	var agendaKeys []string
	s.polls++
	for _, m := range movers {
		switch a := m.agenda; {
		case a == nil || s.polls%agendaPolls != 0:
		case a.idle.Load():
			agendas, agendaKeys = append(agendas, a), append(agendaKeys, a.queue.AgendaKeys()...)
		default:
			a.wake()
		}
		if m.relayFailed.Load() {
			m.Forward()
		}
		if m.idle.Load() && m.set.Steps() == m.steps.Load() {
			idle, sets = append(idle, m), append(sets, m.set)
		} else {
			m.promoting.wake()
		}
	}
	ctx, cancel := context.WithTimeout(ctx, pollInterval)
	defer cancel()
	awaited := s.stored.awaitedKeys()
	if !queue.AllEmpty(ctx, s.store, sets, slices.Concat(awaited, agendaKeys)...) {
		if len(awaited) > 0 {
			s.stored.wake()
		}
		for _, m := range idle {
			m.promoting.wake()
		}
		for _, a := range agendas {
			a.wake()
		}
	}
}
