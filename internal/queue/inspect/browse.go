package inspect

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/transcript"
)

// State is where a job is, as operators see it.
type State string

// The states.
const (
	StateWaiting    State = "waiting"
	StateHeld       State = "held"
	StateProcessing State = "processing"
	StateScheduled  State = "scheduled"
	StateSuspended  State = "suspended"
	StateDead       State = "dead"
	// StateSucceeded is that of the records which a queue's keep leaves. They are no jobs, so States lacks it.
	StateSucceeded State = "succeeded"
)

// States is in the order in which jobs move, so that a search seldom misses one on its way.
var States = []State{StateWaiting, StateHeld, StateProcessing, StateScheduled, StateSuspended, StateDead}

// Listable is the states that Browse takes.
var Listable = append(slices.Clip(States), StateSucceeded)

// Item is an entry and where it was seen.
type Item struct {
	// Entry is read-only. For an oversized entry it is a placeholder, which Describe reads.
	Entry []byte
	State State
	// Due is when a scheduled job starts. It is also when a held one is tried again, and when a suspended
	// one resumes at the latest, if there is such a time.
	Due time.Time
	// Parked says that a held job waits for a lock, a cached result, a unique value or a debounced job, and not for its key.
	Parked bool
	// Instance has the job, if it is processing.
	Instance string
	// Record is set if the job has succeeded. It has the job's runs, and may lack its log.
	Record *queue.Record

	from    *container // nil for an entry in transit, or in a snapshot
	index   int        // from the right of a list, or the rank in a sorted set
	arrived time.Time  // when an entry of the queue itself was read, if it has been
	ref     string     // under which it is suspended
	score   string     // in a sorted set
}

// Scope is a part of a queue's jobs.
type Scope struct {
	State State
	// Key, if set, spares reading other keys' lanes. Jobs of other keys may still be shown.
	Key string
	// Names, if set, are the ids, refs or digests that are wanted. Other jobs may be left
	// out, or be shown with a blank entry. With RefsOnly, no job is wanted for its id.
	Names    []string
	RefsOnly bool
	// Thorough is for names that a search has not found. It also looks for the
	// scheduled entries that other programs have added and the index has missed.
	Thorough bool
	// Mentions, if set, has texts of which each job that is wanted contains one. Others may be shown with a blank entry.
	Mentions []string
	// Enough, if set, ends an action once it reports true.
	Enough func() bool
	// Transit, if set, spares Browse its own look at the outboxes.
	Transit *Transit
}

// maxNeedles is how many names are worth searching for in an entry's bytes.
const maxNeedles = 16

// needles is the mentions or the names, if an entry without escapes has to contain one of them to match.
func (s Scope) needles() []string {
	if n := len(s.Mentions); n > 0 && n <= maxNeedles {
		return s.Mentions
	}
	// An id may be spelled with bytes that are read as U+FFFD.
	hidden := func(name string) bool { return queue.IsDigest(name) || strings.Contains(name, "\uFFFD") }
	if len(s.Names) == 0 || len(s.Names) > maxNeedles || slices.ContainsFunc(s.Names, hidden) {
		return nil
	}
	return s.Names
}

var errEnough = errors.New("the visitor has seen enough")

// Browse calls visit for the jobs of a scope until it returns false: the next to
// run first, and of the dead and the succeeded the newest. Jobs that move meanwhile may be missed or seen twice.
func Browse(ctx context.Context, q *queue.Queue, scope Scope, visit func(Item) bool) error {
	r := reader{q: q, scope: scope}
	if scope.State == StateDead {
		return browseDead(ctx, r.container("dead"), visit)
	}
	if scope.State == StateSucceeded {
		return browseSucceeded(ctx, q, scope.Names, visit)
	}
	claims := map[string]bool{} // a processing list changes so fast that a walk may go over it again
	r.visit = func(c container, page []Item) ([]int, error) {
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
	}
	err := r.read(ctx)
	if err == nil && scope.State == StateWaiting {
		err = eachInTransit(ctx, q, scope.Transit, func(_ queue.Outbox, entry []byte) error {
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

func browseDead(ctx context.Context, dead container, visit func(Item) bool) error {
	p, err := dead.readPage(ctx, pageArgs{})
	// Positions count from the right, so that newly dead jobs do not shift them.
	for left, pages := p.End, dead.pager(); left > 0 && err == nil; left = p.Index {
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

// browseSucceeded finds only the latest record of a name, which takes no scan.
func browseSucceeded(ctx context.Context, q *queue.Queue, names []string, visit func(Item) bool) error {
	more := func(r *queue.Record) bool {
		return r == nil || r.Outcome != job.Succeeded || r.Entry == nil || visit(Item{Entry: r.Entry, State: StateSucceeded, Record: r})
	}
	if len(names) == 0 {
		return q.EachRecord(ctx, more)
	}
	for _, name := range names {
		if r, err := q.FindRecord(ctx, name); err != nil || !more(r) {
			return err
		}
	}
	return nil
}

// StartedAt is when an instance took a running job, or when the last run of one that has succeeded began.
// It is zero for any other job, and for one that an older release is running.
func (i Item) StartedAt() time.Time {
	if i.State == StateProcessing {
		return job.ClaimedAt(job.Ticket(i.Entry), time.Now())
	}
	return i.LastRun().Started
}

// LastRun is that of a job which has succeeded. It is zero if no handler ran, as for a cached result.
func (i Item) LastRun() transcript.Run {
	if i.Record == nil {
		return transcript.Run{}
	}
	return i.Record.Transcript().LastRun()
}

// Oversized reports whether the entry is too large to fetch, so that Entry is a placeholder.
func (i Item) Oversized() bool { return queue.IsPlaceholder(i.Entry) }

// Describe is job.Describe for an item. An oversized entry is described by its size and its first bytes.
// A job that gives no enqueued_at has the time at which it was read.
func (i Item) Describe() job.Summary {
	summary := queue.Describe(i.Entry)
	if summary.Job.EnqueuedAt.IsZero() {
		summary.Job.EnqueuedAt = i.arrived
	}
	return summary
}

// unread reports whether the job is in the queue itself, and has yet to be read there.
func (i Item) unread() bool {
	return i.State == StateWaiting && i.from != nil && i.from.name == "" && i.arrived.IsZero()
}
