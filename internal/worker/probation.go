package worker

import (
	"sync"
	"time"

	"jobd/internal/job"
)

// probation keeps apart the jobs that are suspected of crashing instances. All of an
// instance's queues share it, since any of them can bring the instance down.
type probation struct {
	mu      sync.Mutex
	running int // suspects, whether or not they are still watched
	cohorts map[string]*cohort
}

// cohort is the suspects of one queue that are being watched together.
type cohort struct {
	members, limit int
	until          time.Time
	// trial says that its one member is the only suspect on the instance.
	trial bool
}

func (c *cohort) watched(now time.Time) bool { return c != nil && c.members > 0 && !due(c.until, now) }

// enter returns the cohort that a suspect joins, or nil if it has to wait.
func (p *probation) enter(queue string, s job.Suspicion, now time.Time) *cohort {
	p.mu.Lock()
	defer p.mu.Unlock()
	group, othersWatched := max(1, s.Group), false
	for name, c := range p.cohorts {
		switch {
		case !c.watched(now):
			delete(p.cohorts, name)
		case c.trial:
			return nil
		default:
			othersWatched = true
		}
	}

	c := p.cohorts[queue]
	switch {
	case c != nil && c.members >= min(c.limit, group):
		return nil
	case group == 1 && othersWatched && s.Crashes > suspectAfter:
		return nil // After so many crashes it is worth waiting for a trial.
	case c == nil:
		c = &cohort{limit: group, trial: group == 1 && p.running == 0}
		if p.cohorts == nil {
			p.cohorts = map[string]*cohort{}
		}
		p.cohorts[queue] = c
	}
	if until := now.Add(watchTime(s.Crashes - suspectAfter + 1)); until.After(c.until) {
		c.until = until
	}
	c.members, c.limit = c.members+1, min(c.limit, group)
	p.running++
	return c
}

func (p *probation) leave(c *cohort) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.members--
	p.running--
}
