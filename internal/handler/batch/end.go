package batch

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"jobd/internal/handler"
)

const (
	// stopPatience is how long a command goes on for its other jobs after one has been stopped.
	stopPatience = 10 * time.Second
	// endGrace is how long a response has to end once it has answered every job. One that does keeps its connection.
	endGrace = time.Second
)

// The methods in this file need the handler's mutex.

// stop ends a member's work at the least cost to the others.
func (c *Call) stop(m *member, urgency handler.Urgency) {
	if !m.stopped {
		m.stopped, c.wanted = true, c.wanted-1
	}
	switch {
	case c.wanted == 0:
		c.end()
	case !c.sent:
		c.unanswered--
		c.finish(m, handler.Result{Status: handler.Unsent})
	case c.handler.opts.Abandons:
		c.abandon(m)
	case urgency == handler.Urgent:
		c.end()
	default:
		c.endWithin(stopPatience)
	}
}

// abandon gives up a stopped member while its request goes on for the others.
func (c *Call) abandon(m *member) {
	if c.handler.opts.Abandons && !c.ending && !m.reporting {
		result := handler.Result{Status: handler.Stopped, Abandoned: true}
		c.shareBlame(m, &result)
		c.finish(m, result)
	}
}

func (c *Call) end() {
	c.ending = true
	c.cancel()
}

// endWithin never puts off an end that is already set.
func (c *Call) endWithin(d time.Duration) {
	at := time.Now().Add(d)
	if c.timer != nil && c.endAt.Before(at) {
		return
	}
	c.stopTimer()
	c.endAt, c.timer = at, time.AfterFunc(d, func() {
		c.handler.mu.Lock()
		defer c.handler.mu.Unlock()
		if c.timer != nil && c.endAt.Equal(at) {
			c.end()
		}
	})
}

func (c *Call) stopTimer() {
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
}

// conclude settles the members that have no answer, by what the call as a whole has come to.
func (c *Call) conclude(whole handler.Result) {
	c.stopTimer()
	c.cancel()
	failed := whole.Status == handler.Failed || whole.Status == handler.Rejected
	if failed && len(c.members) > 1 && c.unfinished > 0 {
		c.handler.opts.Log.Warn("a call failed; the jobs that it did not answer run again in smaller calls, and spend no attempt",
			zap.Int("jobs", c.unfinished), zap.String("error", whole.Error))
	}
	whole.Output, whole.Cut = nil, false // It is no one job's.
	for _, m := range c.members {
		if m.task == nil {
			continue
		}
		result := whole
		switch {
		case m.stopped && (failed || whole.Status == handler.Stopped || whole.Status == handler.Unavailable):
			result.Status = handler.Stopped
			c.shareBlame(m, &result)
		case whole.Status == handler.Stopped:
			result.Status = handler.Interrupted
		case whole.Status == handler.Failed, failed && len(c.members) > 1:
			result.Status = handler.Crashed
			c.shareBlame(m, &result)
		case whole.Status == handler.Unavailable:
			c.shareBlame(m, &result)
		}
		c.finish(m, result)
	}
}

// shareBlame says who else may have made the call fail or hang. Only a job that had the call to
// itself is known to have, since a handler may answer the culprit and then give up on the rest.
func (c *Call) shareBlame(m *member, result *handler.Result) {
	oldest := slices.IndexFunc(c.members, func(other *member) bool { return other == m || !other.answered })
	result.Sharers, result.Behind = max(c.unanswered, min(len(c.members), 2)), c.members[oldest] != m
}
