package worker

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/queue"
)

// Policy is how a queue runs its jobs. Its methods decide what becomes of a job, and do no I/O.
type Policy struct {
	Concurrency int
	MaxAttempts int
	Timeout     time.Duration
	Backoff     job.Backoff
}

// verdict is a settlement and what it means. Putting a job back means nothing.
type verdict struct {
	queue.Settlement
	outcome job.Outcome
}

// succeeded is the verdict on every success that leaves nothing behind. Sharing it spares an allocation.
var succeeded = &verdict{outcome: job.Succeeded}

func (p *Policy) maxAttempts(j *job.Job) int       { return cmp.Or(j.MaxAttempts, p.MaxAttempts) }
func (p *Policy) timeout(j *job.Job) time.Duration { return cmp.Or(j.Timeout, p.Timeout) }

// triage reads a claimed entry. The verdict is nil if the job should run now.
func (p *Policy) triage(entry []byte, now time.Time) (*job.Job, *verdict) {
	j, stamps, err := job.Read(entry)
	if err != nil {
		raw, _ := job.Unstamp(entry)
		dead := job.Malformed(raw, cmp.Or(stamps.First, job.NewRef()), err, now)
		return job.Describe(dead).Job, &verdict{queue.Settlement{Delivery: queue.Delivery{To: queue.Dead, Entry: dead}}, job.Dead}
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
		return j, p.charge(j, job.Recovered, handler.Result{Error: "the instance that was running the job was lost"}, now)
	case j.Expired(now):
		return j, &verdict{queue.Settlement{Record: queue.NewRecord(j, job.Expired, now)}, job.Expired}
	case j.NotBefore().After(now):
		return j, postpone(j, j.NotBefore())
	}
	return j, nil
}

// conclude judges an attempt that a handler has finished.
func (p *Policy) conclude(j *job.Job, result handler.Result, stopped cause, now time.Time) *verdict {
	if result.Status == handler.Succeeded {
		j.Attempts++
		record := queue.NewRecord(j, job.Succeeded, now)
		if record == nil {
			return succeeded
		}
		record.Result, record.Cut = result.Value(), result.Cut
		return &verdict{queue.Settlement{Record: record}, job.Succeeded}
	}
	if result.Status == handler.Unreachable {
		return putBack(j)
	}
	j.Started = true
	switch {
	case result.Status == handler.Rejected:
	case stopped == timedOut:
		result = handler.Result{Error: timeoutError(p.timeout(j), result.Error)}
	case stopped != notStopped || result.Status != handler.Failed:
		return putBack(j)
	}
	j.Crashes = 0
	return p.charge(j, job.Failed, result, now)
}

func timeoutError(limit time.Duration, output string) string {
	if output != "" {
		output = ": " + output
	}
	return fmt.Sprintf("timed out after %s%s", job.FormatDuration(limit), output)
}

// charge spends an attempt, and sends the job to its backoff or to the dead list.
func (p *Policy) charge(j *job.Job, outcome job.Outcome, result handler.Result, now time.Time) *verdict {
	j.Attempts++
	j.LastError, j.LastErrorAt = result.Error, now
	if result.Status == handler.Rejected || j.Attempts >= p.maxAttempts(j) {
		j.RetryAfter, j.DeadLetteredAt = time.Time{}, now
		return &verdict{queue.Settlement{
			Delivery: queue.Delivery{To: queue.Dead, Entry: j.Encode()},
			Record:   queue.NewRecord(j, job.Dead, now),
		}, job.Dead}
	}
	j.RetryAfter = now.Add(cmp.Or(result.RetryAfter, p.Backoff.Delay(j.Attempts, rand.Float64())))
	v := postpone(j, j.RetryAfter)
	v.outcome = outcome
	return v
}

// suspect reports whether a job may be what crashes its instances, and would
// soon take the jobs that run beside it to the dead list.
func (p *Policy) suspect(j *job.Job) bool {
	return j.Crashes >= 2 || j.Crashes == 1 && j.Attempts+1 >= p.maxAttempts(j)
}

func postpone(j *job.Job, until time.Time) *verdict {
	return &verdict{Settlement: queue.Settlement{Delivery: queue.Delivery{To: queue.Scheduled, Entry: j.Encode(), At: until}}}
}

func putBack(j *job.Job) *verdict {
	return &verdict{Settlement: queue.Settlement{Delivery: queue.Delivery{To: queue.Waiting, Entry: j.Encode()}}}
}
