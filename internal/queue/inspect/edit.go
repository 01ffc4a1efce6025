package inspect

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
)

// ErrUneditable means that a job cannot be given the change that was asked for.
var ErrUneditable = errors.New("cannot edit the job")

// Change is what an edit does to a job. A zero field leaves that part as it is.
// Making the same change twice does no more than making it once.
type Change struct {
	// RunAt takes the place of the job's run_at, its delay and its backoff. It is when a suspended job resumes at the latest.
	RunAt    time.Time
	Priority *int
	Payload  []byte
	// Ref is for a job that has none yet.
	Ref string
}

// Edited is a job after an edit.
type Edited struct {
	Item
	// Changed lists the fields that have other values than before.
	Changed []string
}

// Edit changes a job that is not running, in one step, if it is still where and as it was seen.
// It reports whether the job now has the change.
func Edit(ctx context.Context, q *queue.Queue, item Item, change Change) (edited Edited, ok bool, err error) {
	edited, m, err := plan(item, change, q.Now())
	switch {
	case err != nil || len(edited.Changed) == 0:
		return edited, err == nil, err
	case item.State == StateProcessing:
		return edited, false, nil
	case item.from == nil:
		return edited, false, deliverInTransit(ctx, q)
	}
	action := Action{move: func(Item, time.Time) move { return m }}
	taken, err := take(ctx, q, *item.from, action, []Item{item}, []int{0})
	return edited, len(taken) == 1, err
}

func plan(item Item, change Change, now time.Time) (Edited, move, error) {
	summary := item.Describe()
	if summary.Malformed {
		return Edited{}, move{}, fmt.Errorf("%w: it is malformed (%s); delete it and enqueue it again", ErrUneditable, summary.Job.LastError)
	}
	j := summary.Job
	edited := Edited{Item: item, Changed: change.apply(j, item, now)}
	if len(edited.Changed) == 0 {
		return edited, move{}, nil
	}
	if j.Ref == "" {
		j.Ref = change.Ref
	}
	// The stamp of a lost claim is not written again, and a handler may have had the job.
	if _, stamps := job.Unstamp(item.Entry); stamps.Lost > 0 {
		j.Started = true
	}

	m := edited.route(j, now)
	edited.Entry = j.Encode()
	m.job, m.replacement, m.event = j, edited.Entry, new(queue.EditedEvent(j, edited.Changed))
	switch {
	case len(edited.Entry) > job.MaxSize && edited.changed("payload"):
		return edited, m, fmt.Errorf("%w: it would have %d bytes, and the limit is %d MiB; store the data elsewhere and pass its address",
			ErrUneditable, len(edited.Entry), job.MaxSize>>20)
	case edited.changed("payload") && j.Wait != nil && j.CheckRoom(j.State) != nil:
		return edited, m, fmt.Errorf("%w: %w", ErrUneditable, j.CheckRoom(j.State))
	case edited.changed("run_at") && item.State != StateDead && j.Expired(j.RunAt):
		return edited, m, fmt.Errorf("%w: it expires at %s, before it would start; choose an earlier time, or cancel it and enqueue another",
			ErrUneditable, j.ExpiresAt.UTC().Format(time.RFC3339))
	}
	return edited, m, nil
}

// apply changes the job of an item, and lists the fields that differ.
func (c Change) apply(j *job.Job, item Item, now time.Time) (changed []string) {
	// An entry that a producer added to a scheduled set may be due by its score alone.
	onTime := item.State != StateScheduled || item.Due.Equal(c.RunAt)
	hasTime := onTime && j.RunAt.Equal(c.RunAt) && j.Delay == 0 && j.RetryAfter.IsZero()
	switch {
	case c.RunAt.IsZero():
	case item.State == StateSuspended && j.Wait != nil:
		if !item.Due.Equal(c.RunAt) {
			j.Wait.Until, changed = c.RunAt, append(changed, "run_at")
		}
	case !hasTime:
		// The expires_in of an entry that a producer has scheduled counts from when it reaches the queue.
		if j.Delay = 0; item.State != StateScheduled || !j.EnqueuedAt.IsZero() {
			j.Anchor(now)
		}
		j.RunAt, j.Delayed, j.RetryAfter, j.DebounceMax = c.RunAt, false, time.Time{}, 0
		changed = append(changed, "run_at")
	}
	if c.Priority != nil && *c.Priority != j.Priority {
		j.Priority, changed = *c.Priority, append(changed, "priority")
	}
	staysNull := j.Payload == nil && string(c.Payload) == "null"
	if c.Payload != nil && !bytes.Equal(c.Payload, j.Payload) && !staysNull {
		j.Payload, changed = c.Payload, append(changed, "payload")
	}
	return changed
}

func (e *Edited) changed(field string) bool { return slices.Contains(e.Changed, field) }

// route decides where the changed job goes, and has the item say so.
func (e *Edited) route(j *job.Job, now time.Time) move {
	retimed, scheduled := e.changed("run_at"), e.State == StateScheduled
	switch {
	case e.State == StateSuspended && retimed:
		e.Due = j.Wait.Until
		return move{to: samePlace, score: strconv.FormatInt(e.Due.UnixMilli(), 10)}
	case e.State == StateDead, e.State == StateSuspended:
	case e.unread() && (!retimed || !j.Read && (j.Debounce != "" || j.Unique != "")):
		// Its place says which jobs it follows, duplicates or replaces. The reader sends it on from there.
	case retimed && (j.RunAt.After(now) || scheduled && e.from.isShared()):
		j.Place, e.State, e.Due, e.Parked = 0, StateScheduled, j.RunAt, false
		return move{to: scheduledSet, score: scoreOf(j.RunAt)}
	case scheduled && !retimed:
		return move{to: scheduledSet, score: e.score}
	case scheduled || e.changed("priority") && (!j.Ordered || e.State != StateHeld):
		// Every job enters through the queue, from which it is sent on by its priority.
		j.Place, e.State, e.Due, e.Parked = 0, StateWaiting, time.Time{}, false
		return move{to: queueBack}
	}
	return move{to: samePlace, score: e.score}
}
