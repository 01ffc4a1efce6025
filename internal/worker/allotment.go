package worker

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// allotment shares a pool's slots among its queues by their weights. It never takes a slot from a
// job, and only decides who gets those that are free. It does no I/O and reads no clock.
//
// A job takes a slot when it is claimed. Its own queue can use that again in the call that records
// the job's settlement, and another queue only after that call. So a crash repeats at most as many
// jobs as there are slots.
type allotment struct {
	size int
	// running counts the attempts that handlers have.
	running int
	// isolating is the share whose suspects have the handler to themselves, if there is one.
	isolating *share

	allotted time.Time
	order    []*share // scratch
}

// share is one queue's part in a pool. The pool's mutex guards it.
type share struct {
	weight float64
	// taken counts its claims that have not been settled, and held also those whose settlement Redis does not have yet.
	taken, held int
	// reserved is how many jobs it is claiming now.
	reserved int
	// wanted is how many more jobs it has and could start.
	wanted int
	// suspects says that it has jobs which must run without those of other queues.
	suspects bool

	// fair is its exact part of the slots, and target the whole number that it may have now.
	fair   float64
	target int
	// credit is how many slot-seconds it has had less than its part. It decides who gets the slots that cannot be divided.
	credit float64

	wake func()
}

func (s *share) inUse() int { return max(s.held, s.taken+s.reserved) }

func (s *share) demand() int { return s.taken + max(s.wanted, s.reserved) }

// room is how many jobs a share may claim, if it wants so many and the handler has so much room. Targets have to be up to date.
func (a *allotment) room(all []*share, s *share, wanted, handlerRoom int) int {
	if a.isolating != nil {
		return 0
	}
	free := a.size - s.taken
	for _, other := range all {
		if other != s {
			free, handlerRoom = free-other.inUse(), handlerRoom-other.reserved
		}
	}
	return max(0, min(wanted, free, handlerRoom, s.target-s.taken))
}

// allot sets every share's target. Each gets slots in proportion to its weight, and what it has no use for goes to the others.
func (a *allotment) allot(all []*share, handlerRoom int, now time.Time) {
	elapsed, weights := now.Sub(a.allotted).Seconds(), 0.0
	a.allotted, a.order = now, append(a.order[:0], all...)
	for _, s := range all {
		// A share that cannot get its slots back yet is owed no more than a slot's worth of that time.
		if s.credit += elapsed * max(-1, min(1, s.fair-float64(s.inUse()))); s.demand() == 0 && s.fair == 0 {
			s.credit *= math.Exp(-elapsed / creditMemory.Seconds())
		}
		weights += s.weight
	}

	slices.SortFunc(a.order, func(x, y *share) int { return cmp.Compare(float64(x.demand())/x.weight, float64(y.demand())/y.weight) })
	left := min(a.size, a.running+min(handlerRoom, a.size))
	exact := float64(left)
	for _, s := range a.order {
		s.fair = min(float64(s.demand()), exact*s.weight/weights)
		s.target = int(s.fair + 1e-9)
		exact, weights, left = exact-s.fair, weights-s.weight, left-s.target
	}

	slices.SortFunc(a.order, func(x, y *share) int { return cmp.Compare(y.credit, x.credit) })
	for _, s := range a.order {
		if left > 0 && s.target < s.demand() && s.fair > float64(s.target)+1e-9 {
			s.target, left = s.target+1, left-1
		}
	}
}

// creditMemory is about how long an idle queue's credit or debt lasts.
const creditMemory = time.Minute
