package queue

import (
	"context"
	"errors"
	"slices"
	"strings"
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
	// Entry is read-only. For an oversized entry it is a stand-in, which Describe reads.
	Entry []byte
	State State
	// Due is when a scheduled job starts, or one that waits for a lock is tried again.
	Due time.Time
	// Instance has the job, if it is processing.
	Instance string

	index int    // from the right of a list, or the rank in a sorted set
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

func (s shelf) isLane() bool { return strings.HasPrefix(s.name, "held:") }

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

// has reports whether an entry on this shelf is the queue's. scheduled:jobs is every queue's.
func (q *Queue) has(s shelf, entry []byte) bool {
	return s.slot == q.slot || queueOf(entry) == q.name
}

// Browse calls visit for the jobs of a scope until it returns false: the next to
// run first, and of the dead the newest. Jobs that move meanwhile may be missed or seen twice.
func (q *Queue) Browse(ctx context.Context, scope Scope, visit func(Item) bool) error {
	if scope.State == StateDead {
		return q.browseDead(ctx, visit)
	}
	claims := map[string]bool{} // a processing list changes so fast that a walk may go over it again
	err := q.eachShelf(ctx, scope, func(s shelf) error {
		return s.walk(ctx, scope.State, func(page []Item) ([]int, error) {
			for _, item := range page {
				if s.instance != "" {
					ticket := job.Ticket(item.Entry)
					if claims[ticket] {
						continue
					}
					claims[ticket] = ticket != ""
				}
				if q.has(s, item.Entry) && !visit(item) {
					return nil, errEnough
				}
			}
			return nil, nil
		})
	})
	if err == nil && scope.State == StateWaiting {
		err = q.eachInTransit(ctx, func(_ Outbox, entry []byte) error {
			if !visit(Item{Entry: entry, State: StateWaiting}) {
				return errEnough
			}
			return nil
		})
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (q *Queue) browseDead(ctx context.Context, visit func(Item) bool) error {
	// Positions count from the right, where new deaths do not shift them.
	length, err := q.store.client.LLen(ctx, q.companion("dead")).Result()
	left := int(length)
	for pages := (pager{}); left > 0 && err == nil; {
		n := min(left, pages.next())
		var r reply
		if r, err = q.call(ctx, pageScript, "dead", false, n, left-n, "", true); err != nil {
			break
		}
		left = r.int(1)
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
