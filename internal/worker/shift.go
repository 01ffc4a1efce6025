package worker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"jobd/internal/lease"
	"jobd/internal/queue"
	"jobd/internal/ratelimit"
)

// recheckInterval is how often a worker with nothing to say compares its list
// with what it runs, in case a BLMOVE that it had given up on took an entry.
const recheckInterval = 30 * time.Second

// shift is a worker's service under one term. One goroutine runs it, with one
// call to Redis in flight: each call settles what has finished and claims as many
// jobs as there are free slots, so the batches grow with the load.
type shift struct {
	*Worker
	term    *lease.Term
	owner   *queue.Owner
	watch   *watch
	helpers sync.WaitGroup

	busy     int // attempts that were started and not yet collected
	finished []*attempt
	starting []*attempt
	suspect  *attempt
	chores   []func(context.Context) error

	outlook   outlook
	budget    budget
	callAt    time.Time // when to call Redis even with nothing to settle or claim; zero is now
	redis     retry     // paces calls while Redis fails
	reach     retry     // paces claims while the handler is unreachable
	cancelsAt time.Time // when to look for requests to cancel; zero while nothing runs
	draining  bool

	leaseShort bool         // as room last found it; nothing announces a renewal
	keySlots   bool         // some key has a max_running
	stopTime   atomic.Int64 // the policy's, for guardSlots
}

func newShift(w *Worker, term *lease.Term) *shift {
	s := &shift{
		Worker: w, term: term, owner: w.Queue.Owner(term.Name), watch: newWatch(w.Queue.Waiter(term.Name)),
		redis: retry{first: 20 * time.Millisecond, most: time.Second},
		reach: retry{first: 100 * time.Millisecond, most: 3 * time.Second},
	}
	s.applyLimits()
	return s
}

func (s *shift) applyLimits() {
	p := &s.Policy
	s.owner.Limit(p.MaxRunning, p.PerKey)
	s.keySlots = p.PerKey.HasSlots()
	s.stopTime.Store(int64(p.StopTime))
	s.budget, s.outlook, s.callAt = budget{}, outlook{}, time.Time{}
	if p.Rate.Limit > 0 {
		s.budget.limiter = ratelimit.New(s.Store.Client(), s.Store.Prefix(), p.RateName, p.Rate)
	}
	s.chores = append(s.chores, s.Queue.WakeLanes, func(ctx context.Context) error { return s.Queue.SetHistory(ctx, p.History) })
}

func (s *shift) run(ctx context.Context) {
	guarding, stopGuard := context.WithCancel(s.term.Context())
	s.helpers.Go(func() { s.guardSlots(guarding) })
	defer s.helpers.Wait()
	defer stopGuard()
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
		if s.applyChange() {
			s.applyLimits()
		}
		s.collect()
		if s.draining && s.busy == 0 && s.owner.Held() == 0 && (s.redis.failing() || !s.callAt.IsZero() && !s.owner.Busy()) {
			return
		}
		if now := time.Now(); now.Before(s.redis.at) || !s.step(now) {
			alarm.Reset(s.nextAlarm(now))
			s.sleep(ctx, alarm)
		}
	}
}

// step makes the next call to Redis. It reports false if none is called for.
func (s *shift) step(now time.Time) bool {
	s.heedCancels(now)
	keyed := s.Policy.PerKey != nil && !s.draining
	if s.budget.limiter != nil && s.budget.left == 0 && !now.Before(s.budget.at) && !s.draining {
		s.askRate()
	}
	// Routing goes on while the slots are full, so that a job behind a backlog reaches its own lane.
	if keyed && s.outlook.unrouted {
		s.route()
	}
	room := s.room(now)
	switch {
	case s.owner.Busy(), !now.Before(s.callAt), room > 0 && due(s.outlook.claimAt, now):
		s.exchange(room)
	case room > 0 && due(s.outlook.pollAt, now):
		s.poll(now)
	default:
		if s.outlook.block && (room > 0 || keyed) {
			s.watch.start(keyed)
		}
		return false
	}
	return true
}

// room is how many jobs may be claimed now.
func (s *shift) room(now time.Time) int {
	s.leaseShort = !s.leaseHolds()
	if s.draining || now.Before(s.reach.at) || s.leaseShort {
		return 0
	}
	room := min(max(0, s.Policy.Concurrency-s.busy), s.running.handler.Room(), queue.MaxBatch)
	if s.budget.limiter != nil {
		room = min(room, s.budget.left)
	}
	if s.reach.probing {
		return min(room, 1)
	}
	return room
}

// leaseHolds reports whether the lease is sure to last long enough for a job to start under it.
func (s *shift) leaseHolds() bool {
	if s.Policy.MaxRunning > 0 || s.keySlots {
		return s.term.Left() > s.Policy.StopTime
	}
	return s.term.Left() > 0
}

func (s *shift) nextAlarm(now time.Time) time.Duration {
	wait := recheckInterval
	if s.leaseShort {
		wait = 100 * time.Millisecond // until the lease is renewed or revoked
	}
	for _, at := range [...]time.Time{s.callAt, s.redis.at, s.reach.at, s.budget.at, s.cancelsAt, s.outlook.claimAt, s.outlook.pollAt} {
		if at.After(now) {
			wait = min(wait, time.Until(at))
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
			s.outlook.unrouted, s.callAt = true, time.Time{}
		}
	case <-alarm.C:
	case <-stopping:
	case <-s.term.Context().Done():
	}
}

func (s *shift) exchange(want int) {
	s.doChores(s.Quit)
	x, err := s.owner.Exchange(s.Quit, want)
	if errors.Is(err, queue.ErrFenced) {
		s.term.End()
		return
	}
	if err != nil {
		s.redisFailed(err)
		return
	}
	now := time.Now()
	s.outlook, s.callAt = lookAhead(x, s.Policy.PerKey != nil, now), time.Time{}
	if !x.Synced {
		s.redis.succeed()
		s.callAt = now.Add(recheckInterval)
	}
	if len(s.chores) > 0 {
		s.callAt = now.Add(pollInterval)
	}
	s.dispatch(x)
	s.account(x)
}

func (s *shift) redisFailed(err error) {
	// The lease reports an outage. Any other error is this queue's own.
	if !queue.Transient(err) && s.Quit.Err() == nil && s.redis.worthLogging() {
		s.Log.Error("Redis refuses to settle or claim jobs; will keep trying", zap.Error(err))
	}
	s.redis.fail()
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
	s.doChores(ctx)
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
