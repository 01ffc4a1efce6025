package inspect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/store"
)

// container is a list or a sorted set that holds jobs.
type container struct {
	*store.KeyGroup
	name     string // the companion, or "" for the group's main key
	sorted   bool
	state    State
	instance string
	// scores, if it is set, is the only part of a sorted set that is read.
	scores scores
	// needles, if there are any, let Redis send a blank for an entry that has none of them.
	needles []string
}

// waitLanePrefix starts the name of each lane that is a wait list. No key starts with it.
const waitLanePrefix = "\xff"

func (c container) isLane() bool     { return strings.HasPrefix(c.name, "held:") }
func (c container) isWaitList() bool { return strings.HasPrefix(c.name, "held:"+waitLanePrefix) }
func (c container) isShared() bool   { return c.KeyGroup == c.Store().Shared() }

func (c container) within(s scores) container {
	c.scores = s
	return c
}

// item describes an entry of the container. Only those of a sorted set have a score.
func (c *container) item(entry []byte, index int, score string) Item {
	item := Item{Entry: entry, State: c.state, Instance: c.instance, Parked: c.isWaitList(), from: c, index: index, score: score}
	if c.sorted {
		item.Due = dueAt(score)
	}
	return item
}

// has reports whether an entry in this container is the queue's. scheduled:jobs is every queue's.
func has(q *queue.Queue, c container, entry []byte) bool {
	return c.KeyGroup == q.KeyGroup || queue.NameFromEntry(entry) == q.Name()
}

// reader goes through the places that hold the jobs of a scope.
type reader struct {
	q     *queue.Queue
	scope Scope
	// acting says that the visitor may remove jobs.
	acting bool
	// visit is a pageVisitor that is also told where the page is from.
	visit func(c container, page []Item) (removed []int, err error)
}

// container is a companion of the queue, or with "" the queue's own list.
func (r reader) container(name string) container {
	return container{KeyGroup: r.q.KeyGroup, name: name, state: r.scope.State, needles: r.scope.needles()}
}

func (r reader) visitor(c container) pageVisitor {
	return func(page []Item) ([]int, error) { return r.visit(c, page) }
}

func (r reader) walk(ctx context.Context, c container) error { return c.walk(ctx, r.visitor(c)) }

func (r reader) read(ctx context.Context) error {
	switch r.scope.State {
	case StateWaiting:
		return r.readWaiting(ctx)
	case StateHeld:
		return r.readHeld(ctx)
	case StateProcessing:
		return r.readProcessing(ctx)
	case StateScheduled:
		return r.readScheduled(ctx)
	case StateSuspended:
		return r.readSuspended(ctx)
	case StateDead:
		return r.walk(ctx, r.container("dead"))
	}
	return nil
}

func (r reader) readScheduled(ctx context.Context) error {
	own, shared := r.container("scheduled"), r.container("")
	own.sorted, shared.sorted, shared.KeyGroup = true, true, r.q.Store().Shared()
	for _, c := range []container{own, shared} {
		var err error
		if n := len(r.scope.Names); n > 0 && n <= queue.MaxBatch {
			err = c.walkNamed(ctx, r.scope, r.visitor(c))
		} else {
			err = r.walk(ctx, c)
		}
		// Every queue shares scheduled:jobs, and with another type it holds no job of any.
		if err != nil && (!c.isShared() || !store.WrongType(err)) {
			return err
		}
	}
	return nil
}

func (r reader) readProcessing(ctx context.Context) error {
	owners, err := r.q.Owners(ctx)
	if err != nil {
		return err
	}
	var lists []container
	for _, owner := range slices.Sorted(slices.Values(owners)) {
		c := r.container("processing:" + owner)
		c.instance = owner
		lists = append(lists, c)
	}
	return r.readLists(ctx, lists)
}

// priorities lists the priorities other than 0 that have lanes, the highest first.
func (r reader) priorities(ctx context.Context) (priorities []int, err error) {
	key := r.q.Companion("priorities")
	if err := r.q.Client().ZRange(ctx, key, 0, -1).ScanSlice(&priorities); err != nil {
		return nil, fmt.Errorf("read %s: %w", key, err)
	}
	slices.Reverse(priorities)
	return priorities, nil
}

// priorityLane is the function of that name in lanes.lua.
func priorityLane(key string, priority int) string { return fmt.Sprintf("\xfe%d:%s", priority, key) }

// readWaiting reads the queue itself, and the jobs that have left it only for their priority.
// An action reads the queue first, so that such a job moves ahead of it and not out of its way.
func (r reader) readWaiting(ctx context.Context) error {
	own := r.container("")
	if r.acting {
		if err := r.walk(ctx, own); err != nil {
			return err
		}
	}
	priorities, err := r.priorities(ctx)
	if err != nil {
		return err
	}
	var above, below []container
	for _, priority := range priorities {
		if lane := r.lane(priorityLane("", priority)); priority > 0 {
			above = append(above, lane)
		} else {
			below = append(below, lane)
		}
	}
	if err = r.readLists(ctx, above); err == nil && !r.acting {
		err = r.walk(ctx, own)
	}
	if err != nil {
		return err
	}
	return r.readLists(ctx, below)
}

func (r reader) readHeld(ctx context.Context) error {
	priorities, err := r.priorities(ctx)
	if err != nil {
		return err
	}
	blocked := r.container("blocked")
	blocked.sorted = true
	if r.scope.Key == "" {
		priorities = append(priorities, 0)
		slices.SortFunc(priorities, func(a, b int) int { return b - a })
		for _, priority := range priorities {
			if err := r.readLanes(ctx, priority, "*"); err != nil {
				return err
			}
		}
		return r.walk(ctx, blocked)
	}

	// A key's jobs may also be in any wait list.
	if err := r.readLanes(ctx, 0, waitLanePrefix+"*"); err != nil {
		return err
	}
	for _, priority := range slices.Concat(priorities, []int{0}) { // They may also be in a lane within an ancestor's turn.
		if err := r.readLanes(ctx, priority, job.SubLanePrefix+"*"); err != nil {
			return err
		}
	}
	if err := r.walk(ctx, blocked); err != nil {
		return err
	}
	lanes := []container{r.lane(r.scope.Key), r.lane("")}
	for _, priority := range priorities {
		lanes = append(lanes, r.lane(priorityLane(r.scope.Key, priority)))
	}
	return r.readLists(ctx, lanes)
}

func (r reader) lane(name string) container { return r.container("held:" + name) }

// readLanes reads the held jobs of those lanes of a priority whose names match a pattern.
func (r reader) readLanes(ctx context.Context, priority int, pattern string) error {
	turns := "turns"
	if priority != 0 {
		turns = fmt.Sprint("turns:", priority)
	}
	for cursor := uint64(0); ; {
		page, next, err := r.q.Client().ZScan(ctx, r.q.Companion(turns), cursor, pattern, queue.MaxBatch).Result()
		if err != nil {
			return fmt.Errorf("read %s: %w", r.q.Companion(turns), err)
		}
		var lanes []container
		for pair := range slices.Chunk(page, 2) {
			if pair[0] != priorityLane("", priority) {
				lanes = append(lanes, r.lane(pair[0]))
			}
		}
		if err := r.readLists(ctx, lanes); err != nil || next == 0 {
			return err
		}
		cursor = next
	}
}

var wholeListsScript = loadScript("whole_lists")

// readLists reads many short lists in each call. A long one is walked by itself.
func (r reader) readLists(ctx context.Context, lists []container) error {
	for size := queue.MaxBatch; len(lists) > 0; {
		names := make([]string, min(len(lists), size))
		for i := range names {
			names[i] = lists[i].name
		}
		var reply struct {
			Lengths []int `msgpack:"lengths"`
		}
		entries, err := r.q.Run(ctx, wholeListsScript, map[string]any{"names": names, "needles": r.scope.needles()}, &reply)
		if err != nil {
			return err
		}
		for i, length := range reply.Lengths {
			if length < 0 {
				err = r.walk(ctx, lists[i])
			} else if length > 0 {
				page := make([]Item, length)
				for k := range page {
					page[k] = lists[i].item(entries[k], k, "")
				}
				entries = entries[length:]
				_, err = r.visit(lists[i], page)
			}
			if err != nil {
				return err
			}
		}
		lists, size = lists[len(reply.Lengths):], min(2*len(reply.Lengths), queue.MaxBatch)
	}
	return nil
}
