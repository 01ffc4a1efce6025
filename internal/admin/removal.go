package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobd/internal/nap"
	"jobd/internal/queue"
)

// ErrLeft means that a purge or a cancel has not removed every job that matched when it began.
var ErrLeft = errors.New("matching jobs may be left")

const (
	// followPatience is how long a removal follows jobs that have moved, after its first pass.
	followPatience = 10 * time.Second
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
	states []queue.State
	filter Filter
	// pass removes what a filter selects, going through the states once.
	pass func(Filter) (int, error)
	// patience is how long it follows jobs that have moved.
	patience time.Duration
}

func (r removal) run(ctx context.Context) (total int, err error) {
	began, f := r.q.Now(), r.filter
	// Where only some states are chosen, a job that leaves them no longer matches.
	if slices.ContainsFunc(Pending, func(s queue.State) bool { return !slices.Contains(r.states, s) }) {
		f.spare = rescheduledSince(r.q, began)
		return r.pass(f)
	}
	runningBefore, err := r.running(ctx)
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
	runningAfter, err := r.running(ctx)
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
		return j.Job.Ref == "" || j.State == queue.StateProcessing && j.Job.EnqueuedAt.IsZero() || datedSince(r.q, j.Job.EnqueuedAt, passed)
	}
	n, err := r.follow(ctx, f, runningBefore)
	return total + n, err
}

// follow repeats the pass until it has found nothing several times in a row, and none of
// the jobs is running. The filter has what is left of its caps.
func (r removal) follow(ctx context.Context, f Filter, runningBefore map[string]bool) (total int, err error) {
	deadline := time.Now().Add(r.patience)
	for passes := 1; ; passes++ {
		if r.filter.Most > 0 && f.Most <= 0 {
			return total, r.checkNoneBeyond(ctx, f)
		}
		var removed, running int
		err = insist(func() (bool, error) {
			if removed, err = r.pass(f); err == nil {
				running, err = r.startedMeanwhile(ctx, f, runningBefore)
			}
			return removed+running > 0, err
		})
		total += removed
		switch late := time.Now().After(deadline); {
		case err != nil || removed+running == 0 || f.spend(removed) && r.filter.Limit > 0:
			return total, err
		case late && running > 0:
			return total, fmt.Errorf("%w: %d that started meanwhile are still running, and will be retried if they fail; cancel them to stop them", ErrLeft, running)
		case late && passes > 2:
			return total, fmt.Errorf("%w: they keep moving; pause the queue and try again", ErrLeft)
		case removed == 0 && !nap.For(ctx, retryPause):
			return total, context.Cause(ctx)
		}
	}
}

// running returns the refs of the jobs that are running and match.
func (r removal) running(ctx context.Context) (map[string]bool, error) {
	refs, f := map[string]bool{}, r.filter
	f.Limit = 0
	err := List(ctx, r.q, []queue.State{queue.StateProcessing}, f, func(j Job) error {
		refs[j.Job.Ref] = j.Job.Ref != ""
		return nil
	})
	return refs, err
}

// startedMeanwhile counts the selected jobs that are running, and were not at the start.
func (r removal) startedMeanwhile(ctx context.Context, f Filter, runningBefore map[string]bool) (n int, err error) {
	f.Limit = 0
	err = List(ctx, r.q, []queue.State{queue.StateProcessing}, f, func(j Job) error {
		if !runningBefore[j.Job.Ref] {
			n++
		}
		return nil
	})
	return n, err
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
	return func(j Job) bool { return j.State == queue.StateScheduled && datedSince(q, j.Job.LastErrorAt, since) }
}

// datedSince reports whether a job's time is between since and now. A time that is
// still to come is from a clock that was wrong, and says nothing.
func datedSince(q *queue.Queue, at, since time.Time) bool {
	return at.After(since.Add(clockSlack)) && at.Before(q.Now().Add(time.Second))
}

// isEnqueuersRef tells a ref that an enqueue gave from a first claim's ticket, which ends in the claim's index.
func isEnqueuersRef(ref string) bool { return ref != "" && !strings.ContainsAny(ref, "-._") }
