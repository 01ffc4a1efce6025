package queue

import (
	"time"

	"jobd/internal/job"
)

// addEffects adds a settlement's own effects, and those that release what its claim holds.
func (o *Owner) addEffects(list *effectList, c *Claim, now time.Time) {
	s := c.settlement
	if c.spawned {
		c.settleChildren(list)
	}
	list.add(s.Effects...)
	if c.writes != nil && c.writes.Log != nil {
		list.add(c.writes.Log)
	}
	list.addReport(&s.Report, o.keeping, now)
	if c.fromLane && s.Ran {
		list.add(freeSlot(c.Ticket()))
	} else if c.fromLane {
		list.add(refundSlot(c.Ticket()))
	}
	if s.Outcome == job.Cancelled {
		list.add(Receipt(c.Ticket()))
	}
	if s.Job == nil {
		return
	}
	if c.marked {
		o.addReleases(list, c)
	}
	if s.Job.Debounce != "" || o.order != nil {
		o.addMoveEffects(list, s)
	}
}

// addReleases gives up the markers that Admit has set for a claim, and wakes those who wait for them.
func (o *Owner) addReleases(list *effectList, c *Claim) {
	s, j := c.settlement, c.settlement.Job
	release := func(marker releaseCache, wake Wake) {
		if list.add(marker); !c.turnedAway {
			list.add(wake)
		}
	}
	if j.Cache != "" {
		marker := releaseCache{Name: cacheName(j.Key, j.Cache), Claim: o.computing(c), TTL: s.CacheFor.Milliseconds()}
		if s.Cached() && !c.turnedAway {
			marker.Result = "=" + string(s.Result)
		}
		release(marker, Wake{List: CacheList(j), All: s.Cached()})
	}
	if j.Debounce != "" {
		release(releaseCache{Name: runningName(j), Claim: o.debouncing(c, j)}, Wake{List: DebounceList(j)})
	}
}

// addMoveEffects adds what follows for a job that has not ended.
func (o *Owner) addMoveEffects(list *effectList, s *Settlement) {
	for _, effect := range s.Effects {
		var entry string
		switch effect := effect.(type) {
		case Requeue:
			entry = effect.Entry
		case Postpone:
			entry = effect.Entry
		case Park:
			entry = effect.Entry
		case Schedule:
			if entry = effect.Entry; o.order != nil && s.Job.Key != "" && s.Job.HasFailed() {
				list.add(holdKeyFor(s.Job, true))
			}
		default:
			continue
		}
		if s.Job.Debounce != "" {
			list.add(MoveEffects(s.Job, []byte(entry))...)
		}
	}
}
