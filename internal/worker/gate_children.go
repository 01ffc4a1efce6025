package worker

import (
	"slices"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
)

const (
	familyGone = "the record of the job's children is gone, because an ancestor was cancelled or Redis has lost it"
	// startOver is for a job whose handler can make its children again.
	startOver = familyGone + "; a retry starts the job again without its state"
)

// gather lets a job with children pass only once they have all ended, and gives it their results.
func (g *gates) gather(attempts []*attempt, now time.Time) []*attempt {
	var asked []*queue.Gathering
	declared := false
	for _, a := range attempts {
		if j := a.Job; j.Children != nil {
			declared = true
			g.queue.BeforeLaunch(j)
		} else if j.Wait != nil && j.Wait.Family != "" {
			a.gathering = &queue.Gathering{Job: j}
			asked = append(asked, a.gathering)
		}
	}
	if len(asked) == 0 && !declared {
		return attempts
	}
	g.failed(g.queue.Gather(g.ctx, asked))

	return slices.DeleteFunc(attempts, func(a *attempt) bool {
		s, run := g.policy.judgeFamily(a.Job, a.gathering, now)
		if !run {
			g.loop.settle(a, s)
		} else if a.gathering != nil && a.gathering.Verdict == queue.Late {
			g.loop.expectChores()
		}
		return !run
	})
}

// judgeFamily says whether a job may run as far as its children go. If not, the settlement is what becomes of it.
func (p *Policy) judgeFamily(j *job.Job, found *queue.Gathering, now time.Time) (s queue.Settlement, run bool) {
	if j.Children != nil {
		effects, err := queue.WaitForDeclared(j, p.Queue, now)
		if err != nil {
			return bury(j, err.Error(), now), false
		}
		s = end(j, job.Suspended)
		s.Add(effects...)
		return s, false
	}
	if found == nil {
		return s, true
	}
	switch wait := *j.Wait; found.Verdict {
	case queue.Ready, queue.Late:
		if found.Verdict == queue.Late || p.GetsLines || !wait.Declared || j.Input() != nil {
			return s, true
		}
		// A handler that gets only the payload could not tell that anything is missing.
		s = bury(j, "its children's results are over 16 MiB together, so they cannot be its payload: give it one of its own with `jobd jobs edit --payload`, retry it, and have the handler read them with `jobd jobs children` or the API", now)
	case queue.ChildFailed:
		j.Started = false // A crash may have set it, but no handler has had the job since its wait. Its revival depends on that.
		s = bury(j, found.Failure, now)
		s.Add(queue.FailFamily(wait.Family))
	case queue.Open, queue.Retried:
		if wait.Since = now; found.Verdict == queue.Retried {
			wait.Until = time.Time{} // The operator wants the children to finish.
		}
		j.Suspend(wait)
		s = end(j, job.Suspended)
		s.Add(queue.SuspendJob(j))
	case queue.Missing:
		return judgeMissing(j, now)
	default:
		s = move(j, queue.PostponeJob(j, now.Add(gatePause)))
	}
	return s, false
}

func judgeMissing(j *job.Job, now time.Time) (s queue.Settlement, run bool) {
	switch until := j.Wait.Until; {
	case j.StartsOver:
		j.Wait, j.State, j.Started, j.StartsOver = nil, nil, true, false
		return s, true
	case !until.IsZero() && !now.Before(until): // An earlier claim has found the wait to be over, and has ended the family.
		return s, true
	case j.Wait.Declared:
		return bury(j, familyGone+"; enqueue the job anew", now), false
	}
	j.StartsOver = true
	return bury(j, startOver, now), false
}
