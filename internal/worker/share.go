package worker

import (
	"math"
	"slices"
	"time"
)

// seat is a loop's way to its share of a pool.
type seat struct {
	pool  *Pool
	share *share
	// taken is the loop's own count, of which the pool learns at the next call.
	taken int
}

func (p *Pool) join(wake func()) *seat {
	s := &share{weight: 1, wake: wake}
	p.mu.Lock()
	p.shares.Store(new(append(slices.Clone(*p.shares.Load()), s)))
	p.mu.Unlock()
	p.wakeAll()
	return &seat{pool: p, share: s}
}

func (t *seat) leave() {
	p := t.pool
	p.mu.Lock()
	p.shares.Store(new(slices.DeleteFunc(slices.Clone(*p.shares.Load()), func(s *share) bool { return s == t.share })))
	if p.isolating == t.share {
		p.isolating = nil
	}
	p.mu.Unlock()
	p.wakeAll()
}

func (t *seat) setWeight(weight int) {
	t.pool.mu.Lock()
	defer t.pool.mu.Unlock()
	t.share.weight = float64(max(1, weight))
}

func (t *seat) isShared() bool { return len(*t.pool.shares.Load()) > 1 }

// need is what a loop tells its pool.
type need struct {
	// room is how many jobs the queue's own limits would let start.
	room int
	// held is how many claims Redis has for it.
	held int
	// hasJobs says that it has some to claim, and reserves that it is about to.
	hasJobs, reserves bool
}

// ask returns how many jobs the loop may claim. It wakes the other loops that now may claim some.
func (t *seat) ask(n need) int {
	p, s := t.pool, t.share
	p.mu.Lock()
	defer p.mu.Unlock()
	all, handlerRoom, now := *p.shares.Load(), p.current.Room(), time.Now()
	s.taken, s.held, s.reserved, s.wanted = t.taken, n.held, 0, n.room
	if len(all) == 1 {
		s.target, s.credit, p.allotted = math.MaxInt, 0, now
	} else {
		p.allot(all, handlerRoom, now)
	}
	room := p.room(all, s, n.room, handlerRoom)
	if n.reserves || len(all) == 1 { // A loop that is alone does not ask twice, and one that joins it wakes it.
		s.reserved = room
	}
	if !n.hasJobs {
		s.wanted = 0
	}
	if len(all) == 1 {
		return room
	}

	if !n.hasJobs && n.room > 0 {
		p.allot(all, handlerRoom, now)
	}
	for _, other := range all {
		if other != s && other.reserved == 0 && p.room(all, other, other.wanted, handlerRoom) > 0 {
			other.wake()
		}
	}
	return room
}

// isolate says whether the loop has suspects. It returns how many jobs the pool is running and how
// many more it could, which is none unless it is this loop's turn to try its suspects.
func (t *seat) isolate(suspects bool) (running, room int) {
	p, s := t.pool, t.share
	if !suspects && !s.suspects { // Only this loop changes that field.
		return 0, 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.suspects = suspects; suspects && p.isolating == nil {
		p.isolating = s
	}
	if p.isolating != s {
		return p.running, 0
	}
	if !suspects {
		all := *p.shares.Load()
		p.isolating = nil
		if i := slices.IndexFunc(all, func(other *share) bool { return other.suspects }); i >= 0 {
			p.isolating = all[i]
		}
		p.wakeAll()
	}
	return p.running, p.current.Room()
}
