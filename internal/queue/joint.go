package queue

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"jobd/internal/store"
)

// Enqueues that come while others' calls are out wait in a line, and then go in one joint push.
// That has one id and is repeated as a whole, so it adds each job once, as any push does.
// No timer is involved, and an enqueue that is alone waits for nothing.

const (
	// maxPushCalls is how many first calls of one kind are out at once. A repeat or a wait for replicas does not count.
	maxPushCalls = 4
	// pushSpacing is how long a call has to be out before another goes beside it. So a Redis that is
	// near gets few calls with many jobs, and one that is far away is kept busy.
	pushSpacing = 500 * time.Microsecond
	// maxJointBytes bounds the entries of a joint push. It leaves room under the 1 MiB that Redis may allow an argument.
	maxJointBytes = MaxBatchBytes / 2
)

// pushKind tells which enqueues may share a push. They run the same commands, so one that
// Redis refuses in the middle of the script fails only those whom it would have failed alone.
type pushKind struct {
	db                     *store.Store
	queue                  string
	waiting, later, unique bool
}

func (q *Queue) kindOf(items []EnqueueItem) pushKind {
	kind := pushKind{db: q.Store(), queue: q.name}
	for i := range items {
		item := &items[i]
		kind.waiting, kind.later = kind.waiting || item.Later == nil, kind.later || item.Later != nil
		kind.unique = kind.unique || item.Unique != nil
	}
	return kind
}

// pushLines has a line for each kind of push that has a call out.
type pushLines struct {
	mu    sync.Mutex
	lines map[pushKind]*pushLine
}

type pushLinesKey struct{}

func (q *Queue) pushLines() *pushLines {
	return q.Store().Attached(pushLinesKey{}, func() any { return &pushLines{lines: map[pushKind]*pushLine{}} }).(*pushLines)
}

type pushLine struct {
	calls   int
	latest  time.Time // when the latest call began
	waiting []*pushRequest
}

// pushRequest is an enqueue that has had to wait.
type pushRequest struct {
	items []EnqueueItem
	bytes int
	// leave tells the joint push that this enqueue has given up. It is nil while the request is in the line.
	leave func()

	done        chan struct{}
	duplicateOf []string
	err         error
}

// pushJointly is pushItems in a call that others may share.
func (q *Queue) pushJointly(ctx context.Context, items []EnqueueItem) (duplicateOf []string, _ error) {
	all, kind, r := q.pushLines(), q.kindOf(items), &pushRequest{items: items, done: make(chan struct{})}
	for i := range items {
		r.bytes += items[i].Size() + len(items[i].Event)
	}
	if now := time.Now(); !all.join(q, kind, r, now) {
		return q.pushItems(ctx, items, func() { all.ended(q, kind, now) })
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		if all.withdraw(kind, r) {
			return nil, ctx.Err()
		}
		r.leave()
		return nil, fmt.Errorf("%w: %w", ErrInDoubt, ctx.Err())
	}
	// The script checks types before it writes, and the key at fault may be another request's.
	if store.WrongType(r.err) && !errors.Is(r.err, ErrInDoubt) {
		return q.pushItems(ctx, items, nil)
	}
	return r.duplicateOf, r.err
}

// join puts a request in its line, or reports false if it is to make a call itself.
func (all *pushLines) join(q *Queue, kind pushKind, r *pushRequest, now time.Time) (waits bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	line := all.lines[kind]
	if line == nil {
		all.lines[kind] = &pushLine{calls: 1, latest: now}
		return false
	}
	if line.waiting = append(line.waiting, r); line.calls < maxPushCalls && now.Sub(line.latest) >= pushSpacing {
		line.calls++
		all.start(q, kind, line, now)
	}
	return true
}

// withdraw takes a request out of its line, unless a push has taken it.
func (all *pushLines) withdraw(kind pushKind, r *pushRequest) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	if r.leave != nil {
		return false
	}
	line := all.lines[kind]
	line.waiting = slices.DeleteFunc(line.waiting, func(other *pushRequest) bool { return other == r })
	return true
}

// ended follows the end of the call that began at some time.
func (all *pushLines) ended(q *Queue, kind pushKind, began time.Time) {
	all.mu.Lock()
	defer all.mu.Unlock()
	line, now := all.lines[kind], time.Now()
	if len(line.waiting) > 0 && (line.calls == 1 || began.Equal(line.latest) || now.Sub(line.latest) >= pushSpacing) {
		all.start(q, kind, line, now)
	} else if line.calls--; line.calls == 0 {
		delete(all.lines, kind)
	}
}

// start makes a joint push for the first who wait. It needs the mutex.
func (all *pushLines) start(q *Queue, kind pushKind, line *pushLine, now time.Time) {
	line.latest = now
	go func() {
		// Enqueues that are ready to run get the chance to join, which costs nothing on an idle machine.
		runtime.Gosched()
		// The push goes on for as long as any of its enqueues does, and so this goroutine ends with the last of them.
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		all.mu.Lock()
		group, count := line.take(cancel)
		all.mu.Unlock()
		ended := func() { all.ended(q, kind, now) }
		if len(group) == 0 {
			ended()
			return
		}
		items := make([]EnqueueItem, 0, count)
		for _, r := range group {
			items = append(items, r.items...)
		}
		duplicateOf, err := q.pushItems(ctx, items, ended)
		for _, r := range group {
			if r.err = err; duplicateOf != nil {
				r.duplicateOf, duplicateOf = duplicateOf[:len(r.items)], duplicateOf[len(r.items):]
			}
			close(r.done)
		}
	}()
}

// take removes as many requests from the front as fit in one push, and at least one. Once all have left, cancel is called.
func (line *pushLine) take(cancel func()) (group []*pushRequest, items int) {
	n, bytes := 0, 0
	for _, r := range line.waiting {
		if bytes += r.bytes; n > 0 && (items+len(r.items) > MaxBatch || bytes > maxJointBytes) {
			break
		}
		n, items = n+1, items+len(r.items)
	}
	group = slices.Clone(line.waiting[:n])
	line.waiting = slices.Delete(line.waiting, 0, n)
	var left atomic.Int64
	leave := func() {
		if left.Add(1) == int64(n) {
			cancel()
		}
	}
	for _, r := range group {
		r.leave = leave
	}
	return group, items
}
