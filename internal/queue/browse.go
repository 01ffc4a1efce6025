package queue

import (
	"context"
	"errors"
	"fmt"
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
	// Due is when a scheduled job starts, or a held one is tried again if that is known.
	Due time.Time
	// Parked says that a held job waits for a lock, a cached result or a unique value, and not for its key.
	Parked bool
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

// container is a list or a sorted set that holds jobs.
type container struct {
	*slot
	name     string // the companion, or "" for the slot's own key
	sorted   bool
	state    State
	instance string
}

// waitLaneMark starts the name of each lane that is a wait list. No key starts with it.
const waitLaneMark = "\xff"

func (c container) isLane() bool     { return strings.HasPrefix(c.name, "held:") }
func (c container) isWaitList() bool { return strings.HasPrefix(c.name, "held:"+waitLaneMark) }

var errEnough = errors.New("the visitor has seen enough")

// eachContainer calls visit for each place that holds jobs of a scope.
func (q *Queue) eachContainer(ctx context.Context, scope Scope, visit func(container) error) error {
	var containers []container
	switch scope.State {
	case StateWaiting:
		containers = []container{{slot: q.slot}}
	case StateDead:
		containers = []container{{slot: q.slot, name: "dead"}}
	case StateScheduled:
		containers = []container{{slot: q.slot, name: "scheduled", sorted: true}, {slot: q.store.shared, sorted: true}}
	case StateProcessing:
		owners, err := q.Owners(ctx)
		if err != nil {
			return err
		}
		slices.Sort(owners)
		for _, owner := range owners {
			containers = append(containers, container{slot: q.slot, name: "processing:" + owner, instance: owner})
		}
	case StateHeld:
		containers = []container{{slot: q.slot, name: "blocked", sorted: true}}
		lanes := "*"
		if scope.Key != "" { // Its jobs may also be in any wait list.
			lanes, containers = waitLaneMark+"*", append(containers, q.lane(scope.Key), q.lane(""))
		}
		if err := q.eachLane(ctx, lanes, visit); err != nil {
			return err
		}
	}
	for _, c := range containers {
		c.state = scope.State
		if err := visit(c); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) lane(name string) container {
	return container{slot: q.slot, name: "held:" + name, state: StateHeld}
}

// eachLane calls visit for the lanes whose names match a pattern.
func (q *Queue) eachLane(ctx context.Context, pattern string, visit func(container) error) error {
	for cursor := uint64(0); ; {
		page, next, err := q.store.client.ZScan(ctx, q.companion("turns"), cursor, pattern, MaxBatch).Result()
		if err != nil {
			return fmt.Errorf("read %s: %w", q.companion("turns"), err)
		}
		for pair := range slices.Chunk(page, 2) {
			if err := visit(q.lane(pair[0])); err != nil {
				return err
			}
		}
		if cursor = next; cursor == 0 {
			return nil
		}
	}
}

// has reports whether an entry in this container is the queue's. scheduled:jobs is every queue's.
func (q *Queue) has(c container, entry []byte) bool {
	return c.slot == q.slot || queueOf(entry) == q.name
}

// Browse calls visit for the jobs of a scope until it returns false: the next to
// run first, and of the dead the newest. Jobs that move meanwhile may be missed or seen twice.
func (q *Queue) Browse(ctx context.Context, scope Scope, visit func(Item) bool) error {
	if scope.State == StateDead {
		return q.browseDead(ctx, visit)
	}
	claims := map[string]bool{} // a processing list changes so fast that a walk may go over it again
	err := q.eachContainer(ctx, scope, func(c container) error {
		return c.walk(ctx, func(page []Item) ([]int, error) {
			for _, item := range page {
				if c.instance != "" {
					ticket := job.Ticket(item.Entry)
					if claims[ticket] {
						continue
					}
					claims[ticket] = ticket != ""
				}
				if q.has(c, item.Entry) && !visit(item) {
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
	dead := container{slot: q.slot, name: "dead", state: StateDead}
	p, err := dead.readPage(ctx, pageArgs{})
	// Positions count from the right, where new deaths do not shift them.
	for left, pages := p.End, (pager{}); left > 0 && err == nil; left = p.Index {
		n := min(left, pages.next())
		p, err = dead.readPage(ctx, pageArgs{Size: n, Position: left - n, FromLeft: true})
		for _, item := range p.items {
			if !visit(item) {
				return nil
			}
		}
		pages.saw(p.items)
	}
	return err
}
