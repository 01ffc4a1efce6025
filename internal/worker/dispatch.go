package worker

import (
	"math"
	"slices"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/queue"
)

const (
	// headStart is how long a suspect job keeps other suspects from starting.
	// A job that crashes its instance then takes no other with it to the dead list.
	headStart    = 2 * time.Second
	suspectPause = 250 * time.Millisecond
	// maxLoggedError keeps a log line short. The entry has the rest.
	maxLoggedError = 500
)

// dispatch starts the newly claimed jobs that are fit to run, and settles the others.
func (s *shift) dispatch(x queue.Exchange) {
	for _, claim := range x.Found {
		a, run := s.triage(claim, x.Now)
		if run {
			a.settlement = putBack(a.Job)
		}
		s.settle(a, a.settlement)
	}
	s.starting = s.starting[:0]
	for _, claim := range x.Claimed {
		switch a, run := s.triage(claim, x.Now); {
		case run && s.Policy.suspect(a.Job) && !s.takeSuspect(a):
			s.settle(a, move(a.Job, queue.Held, x.Now.Add(suspectPause)))
		case run, a.Job.Unique != "" && a.settlement.To == queue.Scheduled && a.settlement.Outcome == "":
			s.starting = append(s.starting, a)
		default:
			s.settle(a, a.settlement)
		}
	}
	s.start(s.takeRate(s.takeLocks(s.admit(s.starting, x.Now), x.Now)), x.Now)
	clear(s.starting)
}

func (s *shift) start(attempts []*attempt, now time.Time) {
	// The replies may be old, if this process was frozen or began to shut down meanwhile.
	stale := len(attempts) > 0 && (!s.leaseHolds() || s.Abort.Err() != nil)
	attempts = slices.DeleteFunc(attempts, func(a *attempt) bool {
		if !stale && (a.lock == nil || a.lock.Left() > s.Policy.StopTime) {
			return false
		}
		s.refund(a.claim.Ticket())
		s.settle(a, putBack(a.Job))
		return true
	})
	if len(attempts) == 0 {
		return
	}
	for _, a := range attempts {
		a.slotted = s.Policy.MaxRunning > 0 || s.keySlots && a.Job.Key != ""
		s.Observer.Started(now.Sub(a.Job.ReadyAt()))
	}
	if s.reach.probing {
		s.reach.probed()
	}
	s.busy += len(attempts)
	s.running.start(attempts, &s.Policy)
	if s.Abort.Err() != nil {
		s.running.withdrawAll()
	}
}

func (s *shift) triage(claim *queue.Claim, now time.Time) (a *attempt, run bool) {
	a = &attempt{claim: claim}
	a.settlement, run = s.Policy.triage(claim.Entry, now)
	a.Job, claim.Note = a.settlement.Job, a
	return a, run
}

func (s *shift) takeSuspect(a *attempt) bool {
	if s.suspect != nil && time.Since(s.suspect.started) < headStart {
		return false
	}
	s.suspect, a.started = a, time.Now()
	return true
}

// collect judges the attempts that the handler has finished.
func (s *shift) collect() {
	s.finished = s.running.collect(s.finished)
	if len(s.finished) == 0 {
		return
	}
	s.busy -= len(s.finished)
	now := s.Queue.Now()
	for _, a := range s.finished {
		s.noteReach(&a.Result)
		s.settle(a, s.Policy.conclude(a.Job, a.Result, a.stopped, now))
		a.settlement.Took = a.took
		if !a.settlement.Ran {
			s.refund(a.claim.Ticket())
		}
	}
}

func (s *shift) noteReach(result *handler.Result) {
	switch {
	case result.Status == handler.Unreachable:
		if s.reach.worthLogging() {
			s.Log.Error("cannot reach the handler; jobs wait and spend no attempts", zap.String("error", result.Error))
		}
		s.reach.fail()
	case s.reach.failing() && !s.reach.probing:
		s.reach.succeed()
	}
}

func (s *shift) settle(a *attempt, settlement queue.Settlement) {
	a.settlement = settlement
	s.owner.Settle(a.claim, &a.settlement)
	if a == s.suspect {
		s.suspect = nil
	}
	if a.lock != nil {
		a.stopKeeping()
		s.chores, s.callAt = append(s.chores, a.lock.Release), time.Time{}
	}
}

// account reports the settlements that Redis has now carried out.
func (s *shift) account(x queue.Exchange) {
	soonest := time.Duration(math.MaxInt64)
	for _, claim := range x.Settled {
		a := claim.Note.(*attempt)
		if to := a.settlement.To; to == queue.Scheduled || to == queue.Held {
			soonest = min(soonest, a.settlement.At.Sub(x.Now))
		}
		if a.settlement.Next != nil {
			s.Forward()
		}
		if a.settlement.Outcome != "" {
			s.Observer.Recorded(&a.settlement)
			s.logOutcome(a)
		}
	}
	if soonest != math.MaxInt64 {
		s.Scheduled(soonest)
	}
	for _, claim := range x.Lost {
		if a := claim.Note.(*attempt); a.slotted {
			s.running.withdraw(a)
		}
	}
	if len(x.Lost) > 0 {
		s.Log.Warn("Redis has lost the record of running jobs, so they may run again", zap.Int("jobs", len(x.Lost)))
	}
}

func (s *shift) logOutcome(a *attempt) {
	j := a.Job
	level := zap.WarnLevel
	var message string
	switch a.settlement.Outcome {
	case job.Failed, job.Recovered:
		message = "job failed and will be retried"
	case job.Dead:
		level, message = zap.ErrorLevel, "job is dead"
	case job.Expired:
		level, message = zap.InfoLevel, "job expired before it could start"
	default:
		return
	}
	if entry := s.Log.Check(level, message); entry != nil {
		fields := []zap.Field{zap.String("id", j.Name()), zap.String("ref", j.Ref), zap.Int("attempts", j.Attempts)}
		if j.LastError != "" {
			fields = append(fields, zap.String("error", j.LastError[max(0, len(j.LastError)-maxLoggedError):]))
		}
		entry.Write(fields...)
	}
}
