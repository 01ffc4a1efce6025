package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/store"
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
	// Entry is read-only. For an oversized entry it is a placeholder, which Describe reads.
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
	*store.KeyGroup
	name     string // the companion, or "" for the group's main key
	sorted   bool
	state    State
	instance string
}

// waitLanePrefix starts the name of each lane that is a wait list. No key starts with it.
const waitLanePrefix = "\xff"

func (c container) isLane() bool     { return strings.HasPrefix(c.name, "held:") }
func (c container) isWaitList() bool { return strings.HasPrefix(c.name, "held:"+waitLanePrefix) }

var errEnough = errors.New("the visitor has seen enough")

// eachContainer calls visit for each place that holds jobs of a scope.
func eachContainer(ctx context.Context, q *queue.Queue, scope Scope, visit func(container) error) error {
	var containers []container
	switch scope.State {
	case StateWaiting:
		containers = []container{{KeyGroup: q.KeyGroup}}
	case StateDead:
		containers = []container{{KeyGroup: q.KeyGroup, name: "dead"}}
	case StateScheduled:
		containers = []container{{KeyGroup: q.KeyGroup, name: "scheduled", sorted: true}, {KeyGroup: q.Store().Shared(), sorted: true}}
	case StateProcessing:
		owners, err := q.Owners(ctx)
		if err != nil {
			return err
		}
		slices.Sort(owners)
		for _, owner := range owners {
			containers = append(containers, container{KeyGroup: q.KeyGroup, name: "processing:" + owner, instance: owner})
		}
	case StateHeld:
		containers = []container{{KeyGroup: q.KeyGroup, name: "blocked", sorted: true}}
		lanes := "*"
		if scope.Key != "" { // Its jobs may also be in any wait list.
			lanes, containers = waitLanePrefix+"*", append(containers, lane(q, scope.Key), lane(q, ""))
		}
		if err := eachLane(ctx, q, lanes, visit); err != nil {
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

func lane(q *queue.Queue, name string) container {
	return container{KeyGroup: q.KeyGroup, name: "held:" + name, state: StateHeld}
}

// eachLane calls visit for the lanes whose names match a pattern.
func eachLane(ctx context.Context, q *queue.Queue, pattern string, visit func(container) error) error {
	for cursor := uint64(0); ; {
		page, next, err := q.Client().ZScan(ctx, q.Companion("turns"), cursor, pattern, queue.MaxBatch).Result()
		if err != nil {
			return fmt.Errorf("read %s: %w", q.Companion("turns"), err)
		}
		for pair := range slices.Chunk(page, 2) {
			if err := visit(lane(q, pair[0])); err != nil {
				return err
			}
		}
		if cursor = next; cursor == 0 {
			return nil
		}
	}
}

// has reports whether an entry in this container is the queue's. scheduled:jobs is every queue's.
func has(q *queue.Queue, c container, entry []byte) bool {
	return c.KeyGroup == q.KeyGroup || queue.NameFromEntry(entry) == q.Name()
}

// Browse calls visit for the jobs of a scope until it returns false: the next to
// run first, and of the dead the newest. Jobs that move meanwhile may be missed or seen twice.
func Browse(ctx context.Context, q *queue.Queue, scope Scope, visit func(Item) bool) error {
	if scope.State == StateDead {
		return browseDead(ctx, q, visit)
	}
	claims := map[string]bool{} // a processing list changes so fast that a walk may go over it again
	err := eachContainer(ctx, q, scope, func(c container) error {
		return c.walk(ctx, func(page []Item) ([]int, error) {
			for _, item := range page {
				if c.instance != "" {
					ticket := job.Ticket(item.Entry)
					if claims[ticket] {
						continue
					}
					claims[ticket] = ticket != ""
				}
				if has(q, c, item.Entry) && !visit(item) {
					return nil, errEnough
				}
			}
			return nil, nil
		})
	})
	if err == nil && scope.State == StateWaiting {
		err = eachInTransit(ctx, q, func(_ queue.Outbox, entry []byte) error {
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

func browseDead(ctx context.Context, q *queue.Queue, visit func(Item) bool) error {
	dead := container{KeyGroup: q.KeyGroup, name: "dead", state: StateDead}
	p, err := dead.readPage(ctx, pageArgs{})
	// Positions count from the right, so that newly dead jobs do not shift them.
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

// Oversized reports whether the entry is too large to fetch, so that Entry is a placeholder.
func (i Item) Oversized() bool { return queue.IsPlaceholder(i.Entry) }

// Describe is job.Describe for an item. An oversized entry is described by its size and its first bytes.
func (i Item) Describe() job.Summary { return queue.Describe(i.Entry) }
