package worker

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"jobd/internal/lease"
	"jobd/internal/queue"
)

// recheckInterval is how often a worker with nothing to say compares its list
// with what it runs, in case a BLMOVE that it had given up on took an entry.
const recheckInterval = 30 * time.Second

// shift is a worker's service under one term. One goroutine runs it, with one
// call to Redis in flight: each call settles what has finished and claims as many
// jobs as there are free slots, so the batches grow with the load.
type shift struct {
	*Worker
	term  *lease.Term
	owner *queue.Owner
	watch *watch

	busy     int // attempts that were started and not yet collected
	finished []*attempt
	starting []*attempt
	suspect  *attempt

	drained  bool      // the queue was empty at the last call, and nothing has arrived since
	callAt   time.Time // when to call Redis even with nothing to settle or claim
	redis    retry     // paces calls while Redis fails
	reach    retry     // paces claims while the handler is unreachable
	draining bool
}

func newShift(w *Worker, term *lease.Term) *shift {
	return &shift{
		Worker: w, term: term, owner: w.Queue.Owner(term.Name), watch: newWatch(w.Queue.Waiter(term.Name)),
		redis: retry{first: 20 * time.Millisecond, most: time.Second},
		reach: retry{first: 100 * time.Millisecond, most: 3 * time.Second},
	}
}

func (s *shift) run(ctx context.Context) {
	defer s.leave()
	defer context.AfterFunc(s.term.Context(), s.running.withdrawAll)()
	alarm := time.NewTimer(0)
	defer alarm.Stop()

	for s.term.Context().Err() == nil && s.Quit.Err() == nil {
		if !s.draining && ctx.Err() != nil {
			s.draining = true
			s.watch.close()
			s.callAt = time.Time{} // for whatever its last BLMOVE took
		}
		s.applyChange()
		s.collect()
		if s.draining && s.busy == 0 && s.owner.Held() == 0 && (s.redis.failing() || !s.callAt.IsZero() && !s.owner.Busy()) {
			return
		}

		now := time.Now()
		room := s.room(now)
		wanted := s.owner.Busy() || room > 0 && !s.drained || !now.Before(s.callAt)
		if wanted && !now.Before(s.redis.at) {
			s.exchange(room)
			continue
		}
		if room > 0 && !wanted {
			s.watch.start()
		}
		alarm.Reset(s.nextAlarm(now))
		s.sleep(ctx, alarm)
	}
}

// room is how many jobs may be claimed now.
func (s *shift) room(now time.Time) int {
	if s.draining || now.Before(s.reach.at) || s.term.Left() <= 0 {
		return 0
	}
	room := min(max(0, s.Policy.Concurrency-s.busy), s.running.handler.Room(), queue.MaxBatch)
	if s.reach.probing {
		return min(room, 1)
	}
	return room
}

func (s *shift) nextAlarm(now time.Time) time.Duration {
	wait := recheckInterval
	if s.term.Left() <= 0 {
		wait = 100 * time.Millisecond // until the lease is renewed or revoked
	}
	for _, at := range [...]time.Time{s.callAt, s.redis.at, s.reach.at} {
		if at.After(now) {
			wait = min(wait, at.Sub(now))
		}
	}
	return wait
}

func (s *shift) sleep(ctx context.Context, alarm *time.Timer) {
	stopping := ctx.Done()
	if s.draining {
		stopping = s.Quit.Done()
	}
	select {
	case <-s.running.news:
	case arrived := <-s.watch.ended:
		s.watch.pending = false
		if arrived {
			// With no room the call still has to be made, to give the entry back.
			s.drained, s.callAt = false, time.Time{}
		}
	case <-alarm.C:
	case <-stopping:
	case <-s.term.Context().Done():
	}
}

func (s *shift) exchange(want int) {
	x, err := s.owner.Exchange(s.Quit, want)
	if errors.Is(err, queue.ErrFenced) {
		s.term.End()
		return
	}
	if err != nil {
		// The lease reports an outage. Any other error is this queue's own.
		if !queue.Transient(err) && s.Quit.Err() == nil && s.redis.worthLogging() {
			s.Log.Error("Redis refuses to settle or claim jobs; will keep trying", zap.Error(err))
		}
		s.redis.fail()
		return
	}
	if !x.Synced {
		s.redis.succeed()
	}
	s.drained, s.callAt = x.Drained, time.Now().Add(recheckInterval)
	if x.Synced {
		s.callAt = time.Time{}
	}
	s.dispatch(x)
	s.account(x)
}

// leave waits for the handler to let go of every job, and then gives up the list.
func (s *shift) leave() {
	s.watch.close()
	s.running.withdrawAll()
	for s.collect(); s.busy > 0; s.collect() {
		<-s.running.news
	}
	ctx, cancel := context.WithTimeout(s.Quit, time.Second)
	defer cancel()
	// The term may have ended before this queue was fenced, and then what has finished still counts.
	for s.owner.Busy() && !s.redis.failing() {
		x, err := s.owner.Exchange(ctx, 0)
		if err != nil {
			break
		}
		s.account(x)
	}
	if s.redis.failing() {
		if held := s.owner.Held(); held > 0 {
			s.Log.Warn("leaving jobs unsettled; the reaper will recover them", zap.Int("jobs", held))
		}
		return
	}
	_, _ = s.Queue.Reap(ctx, s.term.Name) // the reaper does the same later
}
