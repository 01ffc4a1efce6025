package worker

import (
	"cmp"
	"slices"
	"time"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/queue"
)

// When an instance or a shared worker dies, any of its jobs may be the cause. None of them
// pays for that. They run again in ever smaller groups, until one crashes while it is alone.

const (
	// suspectAfter is how many lost instances in a row make a job a suspect. A single loss is
	// most likely a deployment or a fault of the machine.
	suspectAfter = 2
	// trialsToConvict is more than one because jobs that are no suspects go on during a trial.
	trialsToConvict = 2
	// firstWatch is how long a group runs before the next one joins it.
	firstWatch = 2 * time.Second
	lostError  = "the instance that was running the job was lost"
)

// watchTime grows with each round of suspicion, so that a job that is slow to crash is
// in the end watched for long enough.
func watchTime(round int) time.Duration { return firstWatch << (2 * min(max(round, 1)-1, 10)) }

// recover decides about a job that a lost instance had claimed.
func (p *Policy) recover(j *job.Job, stamps job.Stamps, crash queue.Crash, now time.Time) (s queue.Settlement) {
	onTrial, suspicion := crash.OnTrial[stamps.FirstLost], &j.Instances
	j.Started = true
	if suspicion.Crashes += stamps.Lost; suspicion.Crashes >= suspectAfter {
		together := cmp.Or(crash.Claims, p.Concurrency)
		together = min(together, cmp.Or(suspicion.Group, together))
		if suspicion.Group = max(1, together/4); suspicion.Crashes == suspectAfter {
			suspicion.Group = max(1, together/2)
		}
	}
	if onTrial {
		j.Trials++
	}

	if onTrial && j.Trials >= trialsToConvict {
		j.Attempts, j.Refusals = min(max(j.Attempts, suspicion.Crashes-1), p.maxAttempts(j)-1), 0
		s = p.charge(j, job.Recovered, handler.Result{Error: lostError}, now)
	} else {
		j.LastError, j.LastErrorAt = lostError, now
		if j.Lock != "" && j.Place == 0 {
			j.Place = 1 // It had its lock before any job that now waits for it.
		}
		s = move(j, queue.RequeueJob(j))
		s.Outcome = job.Recovered
	}
	if s.Add(queue.DropProgress(j.Ref)); onTrial {
		s.Add(queue.EndTrial(stamps.FirstLost))
	}
	return s
}

// spareSurvivors looks at the attempts that ended together. If a worker died while a suspect
// was being watched, the crash is not held against those that had outlived their own watch.
func spareSurvivors(finished []*attempt) {
	suspect := func(a *attempt) bool { return a.Result.Status == handler.Crashed && a.Job.Workers.Crashes > 0 }
	watched := func(a *attempt) bool { return suspect(a) && a.took < watchTime(a.Job.Workers.Crashes) }
	if !slices.ContainsFunc(finished, watched) {
		return
	}
	for _, a := range finished {
		if suspect(a) && !watched(a) && a.Result.Sharers > 1 {
			a.Result.Status = handler.Interrupted
		}
	}
}

// blameForWorker notes that a job's worker died, and reports whether that was the job's doing.
// The culprit stays a suspect, so that its retries run alone.
func blameForWorker(j *job.Job, result handler.Result) bool {
	suspicion := &j.Workers
	if result.Sharers == 1 {
		*suspicion = job.Suspicion{Crashes: max(1, suspicion.Crashes), Group: 1}
		return true
	}
	suspicion.Crashes++
	suspicion.Group = max(1, min(result.Sharers, cmp.Or(suspicion.Group, result.Sharers))/4)
	if !result.Behind {
		suspicion.Group = 1 // In a worker that runs its jobs in turn, the oldest is the culprit.
	}
	return false
}
