package worker

import (
	"math"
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
		if a := s.triage(claim, x.Now); a != nil {
			s.settle(a, putBack(a.Job))
		}
	}
	// The reply may be old, if this process was frozen or began to shut down meanwhile.
	stale := s.term.Left() <= 0 || s.Abort.Err() != nil
	s.starting = s.starting[:0]
	for _, claim := range x.Claimed {
		a := s.triage(claim, x.Now)
		switch {
		case a == nil:
		case stale:
			s.settle(a, putBack(a.Job))
		case s.Policy.suspect(a.Job) && !s.takeSuspect(a):
			s.settle(a, postpone(a.Job, x.Now.Add(suspectPause)))
		default:
			s.Observer.Started(x.Now.Sub(a.Job.ReadyAt()))
			s.starting = append(s.starting, a)
		}
	}
	if len(s.starting) == 0 {
		return
	}
	if s.reach.probing {
		s.reach.probed()
	}
	s.busy += len(s.starting)
	s.running.start(s.starting, &s.Policy)
	clear(s.starting)
	if s.Abort.Err() != nil {
		s.running.withdrawAll()
	}
}

// triage returns nil if it has settled the claim.
func (s *shift) triage(claim *queue.Claim, now time.Time) *attempt {
	j, v := s.Policy.triage(claim.Entry, now)
	a := &attempt{Task: handler.Task{Job: j}, claim: claim}
	claim.Note = a
	if v != nil {
		s.settle(a, v)
		return nil
	}
	return a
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
		if a == s.suspect {
			s.suspect = nil
		}
		s.noteReach(&a.Result)
		v := s.Policy.conclude(a.Job, a.Result, a.stopped, now)
		if v.outcome != "" {
			s.Observer.Ran(a.took)
		}
		s.settle(a, v)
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

func (s *shift) settle(a *attempt, v *verdict) {
	a.verdict = v
	s.owner.Settle(a.claim, &v.Settlement)
}

// account reports the settlements that Redis has now carried out.
func (s *shift) account(x queue.Exchange) {
	soonest := time.Duration(math.MaxInt64)
	for _, claim := range x.Settled {
		a := claim.Note.(*attempt)
		if a.verdict.To == queue.Scheduled {
			soonest = min(soonest, a.verdict.At.Sub(x.Now))
		}
		if a.verdict.outcome != "" {
			s.Observer.Recorded(a.verdict.outcome)
			s.logOutcome(a)
		}
	}
	if soonest != math.MaxInt64 {
		s.Scheduled(soonest)
	}
	if len(x.Lost) > 0 {
		s.Log.Warn("Redis has lost the record of running jobs, so they may run again", zap.Int("jobs", len(x.Lost)))
	}
}

func (s *shift) logOutcome(a *attempt) {
	j := a.Job
	level := zap.WarnLevel
	var message string
	switch a.verdict.outcome {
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
