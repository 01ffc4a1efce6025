package admin

import (
	"context"
	"fmt"
	"time"

	"jobd/internal/fleet"
	"jobd/internal/job"
	"jobd/internal/limit/ratelimit"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
)

// Limits is what the caller's configuration says of a queue. Redis does not hold it.
type Limits struct {
	Rate       ratelimit.Rate
	RateName   string
	MaxRunning int
	PerKey     bool
}

// Hold is one reason why a queue's jobs do not start.
type Hold struct {
	// Reason is paused, unserved, no_worker, hold, max_running, rate or held.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// RetryAfterSeconds is the time until a spent rate has room, or until a wait's hold ends.
	RetryAfterSeconds float64 `json:"retry_after_seconds,omitempty"`
}

// Status is a queue's counts, and what holds it back.
type Status struct {
	Name string `json:"name"`
	inspect.Stats
	Holds []Hold `json:"holds"`
}

// pending is how many jobs need an instance to start or resume them.
func (s Status) pending() int { return s.Waiting + s.Held + s.Scheduled + s.Suspended }

// readStatus counts a queue's jobs and finds what holds them. It uses none of the queue's rate.
func readStatus(ctx context.Context, db *store.Store, q *queue.Queue, limits Limits, instances []fleet.Instance) (Status, error) {
	stats, err := inspect.Count(ctx, q)
	if err != nil {
		return Status{}, err
	}
	s := Status{Name: q.Name(), Stats: stats, Holds: []Hold{}}
	hold := func(reason, message string) { s.Holds = append(s.Holds, Hold{Reason: reason, Message: message}) }
	if s.Paused {
		hold("paused", "paused")
	}
	if s.pending() > 0 && !fleet.Serves(instances, s.Name, db.Now()) {
		hold("unserved", "no live instance serves it")
	} else if s.pending() > 0 && !fleet.HasWorker(instances, s.Name, db.Now()) {
		hold("no_worker", "no remote worker is connected; start one with `jobd work`")
	}
	if s.HoldSeconds > 0 {
		left := FormatWait(time.Duration(s.HoldSeconds * float64(time.Second)))
		s.Holds = append(s.Holds, Hold{"hold", fmt.Sprintf("a job's wait holds it for %s more; `jobd queue resume %s` lifts that", left, s.Name), s.HoldSeconds})
	}
	if s.Waiting+s.Held == 0 {
		return s, nil
	}
	if limits.MaxRunning > 0 && s.Processing >= limits.MaxRunning {
		hold("max_running", fmt.Sprintf("max_running of %d is reached", limits.MaxRunning))
	}
	if limits.Rate.Limit > 0 {
		d, err := ratelimit.New(db.Client(), db.Prefix(), limits.RateName, limits.Rate).Take(ctx)
		if err != nil {
			return Status{}, err
		}
		if d.Remaining == 0 {
			s.Holds = append(s.Holds, Hold{"rate", fmt.Sprintf("the rate of %s is spent, and frees in %s", limits.Rate, FormatWait(d.RetryAfter)), d.RetryAfter.Seconds()})
		}
	}
	// Under per_key every job passes through a lane, so another hold also leaves jobs there.
	switch {
	case s.Held == 0:
	case !limits.PerKey:
		hold("held", "jobs wait for a lock or another job")
	case len(s.Holds) == 0:
		hold("held", "jobs wait for their key's turn, limit or retry, a lock or another job")
	}
	return s, nil
}

// FormatWait rounds up, so that whoever waits that long has waited enough.
func FormatWait(d time.Duration) string {
	unit := time.Second
	if d < unit {
		unit = time.Millisecond
	}
	return job.FormatDuration((d + unit - 1).Truncate(unit))
}
