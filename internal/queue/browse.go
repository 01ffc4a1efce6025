package queue

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"

	"jobd/internal/job"
)

// State is where a job is, as operators see it.
type State string

// The states.
const (
	StateWaiting    State = "waiting"
	StateHeld       State = "held"
	StateProcessing State = "processing"
	StateScheduled  State = "scheduled"
	StateDead       State = "dead"
)

// States is in the order in which jobs move, so that a search seldom misses one on its way.
var States = []State{StateWaiting, StateHeld, StateProcessing, StateScheduled, StateDead}

// Item is an entry and where it was seen.
type Item struct {
	// Entry is for job.Describe. It is read-only.
	Entry []byte
	State State
	// Due is when a scheduled job starts, or one that waits for a lock is tried again.
	Due time.Time
	// Instance has the job, if it is processing.
	Instance string

	index int    // from the right of a list
	score string // in a sorted set
}

// Scope is a part of a queue's jobs.
type Scope struct {
	State State
	// Key, if set, spares reading other keys' lanes. Jobs of other keys may still be shown.
	Key string
}

// shelf is a list or a sorted set that holds jobs.
type shelf struct {
	*slot
	name     string // the companion, or "" for the slot's own key
	sorted   bool
	instance string
}

var errEnough = errors.New("the visitor has seen enough")

// eachShelf calls visit for each place that holds jobs of a scope.
func (q *Queue) eachShelf(ctx context.Context, scope Scope, visit func(shelf) error) error {
	var shelves []shelf
	switch scope.State {
	case StateWaiting:
		shelves = []shelf{{slot: q.slot}}
	case StateDead:
		shelves = []shelf{{slot: q.slot, name: "dead"}}
	case StateScheduled:
		shelves = []shelf{{slot: q.slot, name: "scheduled", sorted: true}, {slot: q.store.shared, sorted: true}}
	case StateProcessing:
		owners, err := q.Owners(ctx)
		if err != nil {
			return err
		}
		slices.Sort(owners)
		for _, owner := range owners {
			shelves = append(shelves, shelf{slot: q.slot, name: "processing:" + owner, instance: owner})
		}
	case StateHeld:
		shelves = []shelf{{slot: q.slot, name: "blocked", sorted: true}}
		if scope.Key != "" {
			shelves = append(shelves, shelf{slot: q.slot, name: "held:" + scope.Key}, shelf{slot: q.slot, name: "held:"})
		} else if err := q.eachLane(ctx, visit); err != nil {
			return err
		}
	}
	for _, s := range shelves {
		if err := visit(s); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) eachLane(ctx context.Context, visit func(shelf) error) error {
	for cursor := uint64(0); ; {
		page, next, err := q.store.client.ZScan(ctx, q.companion("turns"), cursor, "", 100).Result()
		if err != nil {
			return err
		}
		for pair := range slices.Chunk(page, 2) {
			if err := visit(shelf{slot: q.slot, name: "held:" + pair[0]}); err != nil {
				return err
			}
		}
		if cursor = next; cursor == 0 {
			return nil
		}
	}
}

// pager sizes the reads of a shelf whose entries may be of any size: pages start
// at one entry and grow while entries stay small.
type pager struct{ size int }

func (p *pager) next() int { return max(1, p.size) }

func (p *pager) saw(items []Item) {
	largest := 1
	for i := range items {
		largest = max(largest, len(items[i].Entry))
	}
	p.size = min(2*p.next(), MaxBatchBytes/largest, 500)
}

// A pageVisitor gets a shelf's entries in order. It returns the places in the page
// of those that it has removed, in order.
type pageVisitor func(page []Item) (removed []int, err error)

// walk reads a shelf in the order in which its jobs would leave it. It ends even if jobs keep coming.
func (s shelf) walk(ctx context.Context, state State, visit pageVisitor) error {
	if s.sorted {
		return s.walkSorted(ctx, state, visit)
	}
	var pages pager
	for position, end := 0, math.MaxInt; position < end; {
		r, err := s.call(ctx, pageScript, s.name, false, min(pages.next(), end-position), position)
		if err != nil {
			return err
		}
		entries := r.list(3)
		position, end = r.int(0), min(end, r.int(2))
		page := make([]Item, max(0, min(len(entries), end-position)))
		if len(page) == 0 {
			return nil
		}
		for i := range page {
			page[i] = Item{Entry: entries.bytes(len(entries) - 1 - i), State: state, Instance: s.instance, index: r.int(1) + i}
		}
		removed, err := visit(page)
		if err != nil {
			return err
		}
		pages.saw(page)
		position += len(page)
		if s.name != "" { // in the queue itself, removals count as taken
			position, end = position-len(removed), end-len(removed)
		}
	}
	return nil
}

func (s shelf) walkSorted(ctx context.Context, state State, visit pageVisitor) error {
	var pages pager
	var anchor Item
	for seen, limit := 0, 1; seen < limit; {
		r, err := s.call(ctx, pageScript, s.name, true, pages.next(), anchor.Entry, anchor.score)
		if err != nil || len(r.list(1)) == 0 {
			return err
		}
		if seen == 0 {
			limit = 2 * r.int(0)
		}
		pairs := r.list(1)
		page := make([]Item, len(pairs)/2)
		for i := range page {
			score := pairs.text(2*i + 1)
			page[i] = Item{Entry: pairs.bytes(2 * i), State: state, Due: dueAt(score), score: score}
		}
		removed, err := visit(page)
		if err != nil {
			return err
		}
		pages.saw(page)
		seen += len(page)
		for i := range page {
			if _, gone := slices.BinarySearch(removed, i); !gone {
				anchor = page[i]
			}
		}
	}
	return nil
}

// dueAt reads a score. One that is no date, such as inf, is shown as the nearest.
func dueAt(score string) time.Time {
	const latest = 253402300799_000 // the end of the year 9999
	ms, _ := strconv.ParseFloat(score, 64)
	if ms < job.MillisFrom {
		ms *= 1000
	}
	return time.UnixMilli(int64(math.Round(min(max(ms, 0), latest))))
}

// has reports whether an entry on this shelf is the queue's. scheduled:jobs is every queue's.
func (q *Queue) has(s shelf, entry []byte) bool {
	return s.slot == q.slot || job.QueueOf(entry) == q.name
}

// Browse calls visit for the jobs of a scope until it returns false: the next to
// run first, and of the dead the newest. Jobs that move meanwhile may be missed or seen twice.
func (q *Queue) Browse(ctx context.Context, scope Scope, visit func(Item) bool) error {
	if scope.State == StateDead {
		return q.browseDead(ctx, visit)
	}
	err := q.eachShelf(ctx, scope, func(s shelf) error {
		return s.walk(ctx, scope.State, func(page []Item) ([]int, error) {
			for _, item := range page {
				if q.has(s, item.Entry) && !visit(item) {
					return nil, errEnough
				}
			}
			return nil, nil
		})
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (q *Queue) browseDead(ctx context.Context, visit func(Item) bool) error {
	// Positions count from the right, where new deaths do not shift them.
	left, err := q.store.client.LLen(ctx, q.companion("dead")).Uint64()
	for pages := (pager{}); left > 0 && err == nil; {
		n := min(int(left), pages.next())
		left -= uint64(n)
		var r reply
		if r, err = q.call(ctx, pageScript, "dead", false, n, left); err != nil {
			break
		}
		page := make([]Item, len(r.list(3)))
		for i := range page {
			if page[i] = (Item{Entry: r.list(3).bytes(i), State: StateDead}); !visit(page[i]) {
				return nil
			}
		}
		pages.saw(page)
	}
	return err
}
