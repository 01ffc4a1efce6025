package worker

import (
	"slices"
	"time"

	"jobd/internal/queue"
)

// pollInterval is how often a worker looks for what no BLMOVE announces: the end
// of a pause, a slot that another instance freed, a lane that another filled.
const pollInterval = time.Second

// outlook is what the last call showed of the work to be had. A zero time is never.
type outlook struct {
	// claimAt is when a claim may next yield a job.
	claimAt time.Time
	// pollAt is when to make a plain read that may bring claimAt forward.
	pollAt time.Time
	// unrouted says that jobs wait to be moved into their lanes.
	unrouted bool
	// block says that the queue is empty, so that its next job is worth waiting for in BLMOVE.
	block  bool
	paused bool
}

// lookAhead reads an exchange. In a keyed queue, jobs are claimed from lanes only.
func lookAhead(x queue.Exchange, keyed bool, now time.Time) outlook {
	if x.Paused {
		return outlook{paused: true, pollAt: now.Add(pollInterval)}
	}
	o := outlook{block: x.Drained, unrouted: keyed && !x.Drained && !x.Synced}
	switch {
	case x.Synced, !keyed && !x.Drained:
		o.claimAt = now
	case !x.Turn.IsZero():
		o.claimAt = now.Add(max(0, x.Turn.Sub(x.Now)))
	}
	if x.Full && !o.claimAt.IsZero() {
		o.claimAt = now.Add(max(o.claimAt.Sub(now), pollInterval/2))
	}
	if keyed {
		o.pollAt = now.Add(pollInterval)
	}
	return o
}

func due(at, now time.Time) bool { return !at.IsZero() && !now.Before(at) }

func (s *shift) poll(now time.Time) {
	var ready bool
	if s.outlook.paused {
		paused, err := s.Queue.Paused(s.Quit)
		ready = err == nil && !paused
	} else {
		ready, _ = s.Queue.LaneReady(s.Quit) // the next exchange reports errors
	}
	s.outlook.pollAt = now.Add(pollInterval)
	if ready {
		s.callAt = time.Time{}
	}
}

func (s *shift) route() {
	more, err := s.Queue.Route(s.Quit)
	if err != nil {
		s.redisFailed(err)
		return
	}
	// The next exchange says whether the lanes have a job to give, or the queue was paused.
	s.outlook.unrouted, s.callAt = more, time.Time{}
}

// heedCancels stops the running jobs that an operator has cancelled.
func (s *shift) heedCancels(now time.Time) {
	if s.busy == 0 {
		s.cancelsAt = time.Time{}
		return
	}
	if due(s.cancelsAt, now) {
		tickets, _ := s.Queue.CancelRequests(s.Quit) // the next exchange reports errors
		if slices.Sort(tickets); len(tickets) > 0 {
			s.running.stopIf(cancelled, func(a *attempt) bool {
				_, found := slices.BinarySearch(tickets, a.claim.Ticket())
				return found
			})
		}
	}
	if !s.cancelsAt.After(now) {
		s.cancelsAt = now.Add(pollInterval / 2)
	}
}
