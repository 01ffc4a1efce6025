package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/sleep"
)

// ErrLeft means that a purge or a cancel has not removed every job that matched when it began.
var ErrLeft = errors.New("matching jobs may be left")

const (
	// followPatience is how long a removal follows jobs that have moved, after its first pass.
	followPatience = 10 * time.Second
	// followPause is how long it waits for such jobs to come within reach.
	followPause = 20 * time.Millisecond
	// clockSlack allows for times that are rounded up, and for readings of Redis's clock that lag.
	clockSlack = 20 * time.Millisecond
)

// removal deletes the jobs that match at its start, while workers move them and producers add others.
//
// A pass visits the states in the order in which jobs move, so a job can slip past it only
// by being claimed. That gives the job a ref, and an enqueued_at if it had none. So later
// passes take the jobs that have a ref and are dated before the end of the first pass.
type removal struct {
	q      *queue.Queue
	states []inspect.State
	filter Filter
	// pass removes what a filter selects, going through the states once.
	pass func(Filter) (int, error)
	// patience is how long it follows jobs that have moved.
	patience time.Duration
}

func (r removal) run(ctx context.Context) (total int, err error) {
	began, f := r.q.Now(), r.filter
	// Where only some states are chosen, a job that leaves them no longer matches.
	if slices.ContainsFunc(Pending, func(s inspect.State) bool { return !slices.Contains(r.states, s) }) {
		f.spare = rescheduledSince(r.q, began)
		return r.pass(f)
	}
	claimsBefore, err := r.running(ctx, ticketOf)
	if err != nil {
		return 0, err
	}
	// A job that jobd enqueued has had its ref and its date from the start.
	enqueuedSince := func(j Job) bool { return isEnqueuersRef(j.Job.Ref) && datedSince(r.q, j.Job.EnqueuedAt, began) }
	f.spare = enqueuedSince
	if total, err = r.pass(f); err != nil || f.spend(total) && r.filter.Limit > 0 {
		return total, err
	}

	// A running job's entry has yet to be given its date, so those of this moment are noted.
	runningAfter, err := r.running(ctx, func(j Job) string { return j.Job.Ref })
	if err != nil {
		return total, err
	}
	passed := r.q.Now()
	f.spare = func(j Job) bool {
		switch {
		case enqueuedSince(j):
			return true
		case runningAfter[j.Job.Ref]:
			return false
		}
		return j.Job.Ref == "" || j.State == inspect.StateProcessing && j.Job.EnqueuedAt.IsZero() || datedSince(r.q, j.Job.EnqueuedAt, passed)
	}
	f.repeated = true
	n, err := r.follow(ctx, f, claimsBefore)
	return total + n, err
}

// follow repeats the pass until no job is left, apart from the claims that were running
// at the start. The filter has what is left of its caps.
func (r removal) follow(ctx context.Context, f Filter, claimsBefore map[string]bool) (total int, err error) {
	deadline := time.Now().Add(r.patience)
	for rounds := 1; ; rounds++ {
		if r.filter.Most > 0 && f.Most <= 0 {
			return total, r.checkNoneBeyond(ctx, f)
		}
		var last round
		err = insist(func(bool) (bool, error) {
			last, err = r.round(ctx, f, claimsBefore)
			return last != round{}, err
		})
		total += last.removed
		switch late := time.Now().After(deadline); {
		case err != nil || last == round{} || f.spend(last.removed) && r.filter.Limit > 0:
			return total, err
		case late && last.running > 0:
			return total, fmt.Errorf("%w: %d that started meanwhile are still running, and will be retried if they fail; cancel them to stop them", ErrLeft, last.running)
		case late && rounds > 2:
			return total, fmt.Errorf("%w: they keep moving; pause the queue and try again", ErrLeft)
		case last.removed == 0 && !sleep.For(ctx, followPause):
			return total, context.Cause(ctx)
		}
	}
}

// round counts the selected jobs that were in a snapshot, that the pass after it removed,
// and that were running after that.
type round struct{ seen, removed, running int }

// A job with a short backoff can stay ahead of any number of passes, but not of a snapshot.
// A job that is too far back for the snapshot is slow enough for the pass.
func (r removal) round(ctx context.Context, f Filter, claimsBefore map[string]bool) (n round, err error) {
	items, err := inspect.Snapshot(ctx, r.q)
	if err != nil {
		return n, err
	}
	selects := f.selector()
	for _, item := range items {
		if j, selected := selects(item); selected && !claimsBefore[ticketOf(j)] {
			n.seen++
		}
	}
	if n.removed, err = r.pass(f); err != nil {
		return n, err
	}
	f.Limit = 0
	err = List(ctx, r.q, Running, f, func(j Job) error {
		if !claimsBefore[ticketOf(j)] {
			n.running++
		}
		return nil
	})
	return n, err
}

func ticketOf(j Job) string { return job.Ticket(j.Entry) }

// running returns the names of the jobs that are running and match.
func (r removal) running(ctx context.Context, nameOf func(Job) string) (map[string]bool, error) {
	names, f := map[string]bool{}, r.filter
	f.Limit = 0
	err := List(ctx, r.q, Running, f, func(j Job) error {
		if name := nameOf(j); name != "" {
			names[name] = true
		}
		return nil
	})
	return names, err
}

// checkNoneBeyond fails if jobs still match although as many as were confirmed have been removed.
func (r removal) checkNoneBeyond(ctx context.Context, f Filter) error {
	f.spare = nil
	return List(ctx, r.q, r.states, f, func(Job) error {
		return fmt.Errorf("%w: more match than were confirmed; run the command again for the rest", ErrLeft)
	})
}

// rescheduledSince accepts scheduled jobs that have failed since a time, and so were elsewhere then.
func rescheduledSince(q *queue.Queue, since time.Time) func(Job) bool {
	return func(j Job) bool { return j.State == inspect.StateScheduled && datedSince(q, j.Job.LastErrorAt, since) }
}

// datedSince reports whether a job's time is between since and now. A time that is
// still to come is from a clock that was wrong, and says nothing.
func datedSince(q *queue.Queue, at, since time.Time) bool {
	return at.After(since.Add(clockSlack)) && at.Before(q.Now().Add(time.Second))
}

// isEnqueuersRef tells a ref that an enqueue gave from a first claim's ticket, which ends in the claim's index.
func isEnqueuersRef(ref string) bool { return ref != "" && !strings.ContainsAny(ref, "-._") }
