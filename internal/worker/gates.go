package worker

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/lock"
	"jobd/internal/nap"
	"jobd/internal/queue"
	"jobd/internal/ratelimit"
)

// A claimed job passes three gates before it starts: unique and cache, its lock,
// and the queue's rate, which is last so that only jobs that start use it. Each
// gate settles the jobs that it turns away, and returns the others.

// admit also takes jobs that are not due yet, which have their unique value checked and no more.
func (s *shift) admit(attempts []*attempt, now time.Time) []*attempt {
	var asked []*queue.Admission
	for _, a := range attempts {
		if a.Job.Unique != "" || a.Job.Cache != "" {
			a.admission = &queue.Admission{Claim: a.claim, Job: a.Job}
			if a.settlement.To != queue.Scheduled {
				a.admission.RunFor = s.Policy.timeout(a.Job)
			}
			asked = append(asked, a.admission)
		}
	}
	if len(asked) == 0 {
		return attempts
	}
	s.gateFailed(s.owner.Admit(s.Quit, asked))

	return slices.DeleteFunc(attempts, func(a *attempt) bool {
		switch {
		case a.admission == nil:
			return false
		case a.admission.Answer == queue.Duplicate:
			s.settle(a, queue.Settlement{Job: a.Job, Outcome: job.Duplicate})
		case a.admission.Answer == queue.Cached:
			s.settle(a, s.Policy.succeed(a.Job, handler.Result{Output: a.admission.Result}, now))
		case a.admission.Answer != queue.Run:
			s.settle(a, hold(a.Job, now))
		case a.settlement.To == queue.Scheduled:
			s.settle(a, a.settlement)
		default:
			return false
		}
		return true
	})
}

// takeLocks uses the claim's ticket as the token, so an attempt never frees the lock of a later one.
func (s *shift) takeLocks(attempts []*attempt, now time.Time) []*attempt {
	var refused map[string]bool
	var away bool
	return slices.DeleteFunc(attempts, func(a *attempt) bool {
		name := a.Job.Lock
		if name == "" {
			return false
		}
		if !refused[name] && !away {
			l := lock.New(s.Store.Client(), s.Store.Prefix(), name, a.claim.Ticket(), s.Policy.LockTTL)
			won, err := l.Acquire(s.Quit)
			if away = s.gateFailed(err); away {
				s.chores = append(s.chores, l.Release)
			}
			if won {
				s.keepLock(a, l)
			}
		}
		if refused == nil {
			refused = map[string]bool{}
		}
		refused[name] = true
		if a.lock == nil {
			s.settle(a, hold(a.Job, now))
		}
		return a.lock == nil
	})
}

func (s *shift) keepLock(a *attempt, l *lock.Lock) {
	ctx, stop := context.WithCancel(s.Quit)
	margin, log := s.Policy.StopTime, s.Log.With(zap.String("id", a.Job.Name()), zap.String("lock", a.Job.Lock))
	s.helpers.Go(func() {
		if !l.Keep(ctx, margin) && ctx.Err() == nil {
			log.Warn("stopping a job whose lock cannot be kept")
			s.running.withdraw(a)
		}
	})
	a.lock, a.stopKeeping = l, stop
}

// budget is what the worker knows of the queue's rate.
type budget struct {
	limiter *ratelimit.Limiter // nil without a rate
	left    int
	at      time.Time // when to look again, if none is left
}

func (s *shift) takeRate(attempts []*attempt) []*attempt {
	if s.budget.limiter == nil || len(attempts) == 0 {
		return attempts
	}
	tokens := make([]string, len(attempts))
	for i, a := range attempts {
		tokens[i] = a.claim.Ticket()
	}
	admitted, known := s.askRate(tokens...)
	if !known {
		s.refund(tokens...)
	}
	for _, a := range attempts[admitted:] {
		s.settle(a, putBack(a.Job))
	}
	return attempts[:admitted]
}

func (s *shift) askRate(tokens ...string) (admitted int, known bool) {
	d, err := s.budget.limiter.Take(s.Quit, tokens...)
	if s.gateFailed(err); err != nil {
		d.RetryAfter = time.Second
	}
	// Someone may reset the limiter, so a long wait is taken in steps.
	s.budget.left, s.budget.at = d.Remaining, time.Now().Add(min(d.RetryAfter, 5*time.Second))
	return d.Admitted, err == nil
}

func (s *shift) refund(tokens ...string) {
	if limiter := s.budget.limiter; limiter != nil {
		s.chores = append(s.chores, func(ctx context.Context) error { return limiter.Refund(ctx, tokens...) })
	}
}

// gateFailed logs a refusal by Redis, and reports whether Redis is away instead.
func (s *shift) gateFailed(err error) (away bool) {
	if err == nil || s.Quit.Err() != nil {
		return false
	}
	if away = queue.Transient(err); !away && s.redis.worthLogging() {
		s.Log.Error("cannot check a limit, a lock or a marker; the jobs that need it wait", zap.Error(err))
	}
	return away
}

// doChores makes the calls that were put off: releases and refunds. They are kept
// while Redis is away, and come before the next claim, which may want the same lock.
func (s *shift) doChores(ctx context.Context) {
	var failed []func(context.Context) error
	for i, chore := range s.chores {
		if err := chore(ctx); s.gateFailed(err) || ctx.Err() != nil {
			failed = s.chores[i:]
			break
		}
	}
	s.chores = failed
}

// guardSlots stops the jobs that hold a slot before the lease, and with it the slot, can lapse.
func (s *shift) guardSlots(ctx context.Context) {
	for {
		wait := s.term.Left() - time.Duration(s.stopTime.Load())
		if wait <= 0 {
			s.running.stopIf(withdrawn, func(a *attempt) bool { return a.slotted })
			wait = 50 * time.Millisecond
		}
		if !nap.For(ctx, wait) {
			return
		}
	}
}
