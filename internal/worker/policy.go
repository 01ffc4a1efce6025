package worker

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/ratelimit"
)

// Policy is how a queue runs its jobs. Its methods decide what becomes of a job, and do no I/O.
type Policy struct {
	Queue       string
	Concurrency int
	MaxAttempts int
	Timeout     time.Duration
	Backoff     job.Backoff

	// These limits are for the whole fleet. Zero is none.
	Rate       ratelimit.Rate
	RateName   string
	MaxRunning int
	PerKey     *queue.PerKey

	LockTTL  time.Duration
	CacheTTL time.Duration
	History  int
	// StopTime is the longest that stopping a job takes. One that holds a lock or
	// a slot is stopped this long before that could lapse.
	StopTime time.Duration
}

func (p *Policy) maxAttempts(j *job.Job) int       { return cmp.Or(j.MaxAttempts, p.MaxAttempts) }
func (p *Policy) timeout(j *job.Job) time.Duration { return cmp.Or(j.Timeout, p.Timeout) }

// triage reads a claimed entry, and says whether the job is fit to run now. If
// not, the settlement is what becomes of it.
func (p *Policy) triage(entry []byte, now time.Time) (s queue.Settlement, run bool) {
	j, stamps, err := job.Read(entry)
	if err != nil {
		raw, _ := job.Unstamp(entry)
		dead := job.Malformed(raw, cmp.Or(stamps.First, job.NewRef()), err, now)
		return queue.Settlement{Delivery: queue.Delivery{To: queue.Dead, Entry: dead}, Job: job.Describe(dead).Job, Outcome: job.Dead}, false
	}
	if j.Turn = stamps.Ticket; j.Turn == j.Ref {
		j.Turn = ""
	}
	if !j.DeadLetteredAt.IsZero() {
		j.Revive()
	}
	j.Anchor(now)

	switch {
	case stamps.Lost > 0:
		j.Started = true
		j.Attempts += stamps.Lost - 1
		j.Crashes += stamps.Lost
		return p.charge(j, job.Recovered, handler.Result{Error: "the instance that was running the job was lost"}, now), false
	case j.Expired(now):
		return queue.Settlement{Job: j, Outcome: job.Expired}, false
	case j.NotBefore().After(now):
		return move(j, queue.Scheduled, j.NotBefore()), false
	}
	return queue.Settlement{Job: j}, true
}

// conclude judges an attempt that a handler has finished.
func (p *Policy) conclude(j *job.Job, result handler.Result, stopped cause, now time.Time) (s queue.Settlement) {
	if stopped == cancelled && result.Status != handler.Succeeded {
		return queue.Settlement{Job: j, Outcome: job.Cancelled, Ran: true}
	}
	if result.Status == handler.Unreachable || result.Status == handler.Unsent {
		return putBack(j)
	}
	if result.Status == handler.Unavailable {
		result.Status = handler.Failed
	}
	j.Started = true
	switch {
	case result.Status == handler.Succeeded:
		j.Attempts++
		s = p.succeed(j, result, now)
	case result.Status == handler.Rejected, result.Status == handler.Failed && stopped == notStopped:
		j.Crashes = 0
		s = p.charge(j, job.Failed, result, now)
	case stopped == timedOut:
		j.Crashes = 0
		s = p.charge(j, job.Failed, handler.Result{Error: timeoutError(p.timeout(j), result.Error)}, now)
	default:
		s = putBack(j)
	}
	s.Ran = true
	return s
}

// succeed ends a job with a result, its own or a cached one.
func (p *Policy) succeed(j *job.Job, result handler.Result, now time.Time) queue.Settlement {
	s := queue.Settlement{Job: j, Outcome: job.Succeeded, CacheFor: p.CacheTTL}
	if j.WantsResult() {
		s.Result, s.Cut = result.Value(), result.Cut
	}
	if j.Then != nil {
		var err error
		if s.Next, err = j.Next(p.Queue, s.Result, s.Cut, now); err != nil {
			return bury(j, err.Error(), now)
		}
	}
	return s
}

func timeoutError(limit time.Duration, output string) string {
	if output != "" {
		output = ": " + output
	}
	return fmt.Sprintf("timed out after %s%s", job.FormatDuration(limit), output)
}

// charge spends an attempt, and sends the job to its backoff or to the dead list.
func (p *Policy) charge(j *job.Job, outcome job.Outcome, result handler.Result, now time.Time) queue.Settlement {
	j.Attempts++
	if result.Status == handler.Rejected || j.Attempts >= p.maxAttempts(j) {
		return bury(j, result.Error, now)
	}
	j.LastError, j.LastErrorAt = result.Error, now
	j.RetryAfter = now.Add(cmp.Or(result.RetryAfter, p.Backoff.Delay(j.Attempts, rand.Float64())))
	s := move(j, queue.Scheduled, j.RetryAfter)
	s.Outcome = outcome
	return s
}

func bury(j *job.Job, reason string, now time.Time) queue.Settlement {
	j.LastError, j.LastErrorAt, j.RetryAfter, j.DeadLetteredAt = reason, now, time.Time{}, now
	s := move(j, queue.Dead, time.Time{})
	s.Outcome = job.Dead
	return s
}

// suspect reports whether a job may be what crashes its instances, and would
// soon take the jobs that run beside it to the dead list.
func (p *Policy) suspect(j *job.Job) bool {
	return j.Crashes >= 2 || j.Crashes == 1 && j.Attempts+1 >= p.maxAttempts(j)
}

// hold sets a job aside that has to wait for something unknown to end. The pause
// grows with the time waited, and is spread so that rivals do not return together.
func hold(j *job.Job, now time.Time) queue.Settlement {
	pause := min(max(now.Sub(j.ReadyAt())/4, 20*time.Millisecond), 900*time.Millisecond)
	return move(j, queue.Held, now.Add(pause/2+rand.N(pause/2)))
}

func putBack(j *job.Job) queue.Settlement { return move(j, queue.Waiting, time.Time{}) }

func move(j *job.Job, to queue.Place, at time.Time) queue.Settlement {
	return queue.Settlement{Delivery: queue.Delivery{To: to, Entry: j.Encode(), At: at}, Job: j}
}
