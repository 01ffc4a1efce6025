package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/sleep"
	"jobd/internal/store"
)

// claimPatience is how long an edit waits for a claimed job. An instance also claims a job
// for a moment in order to set it aside.
const claimPatience = 300 * time.Millisecond

// The reasons why an edit finds no job to change.
var (
	ErrNoJob     = errors.New("no such job")
	ErrAmbiguous = errors.New("several jobs have this id")
	ErrRunning   = errors.New("the job is running")
	ErrMoving    = errors.New("the job keeps moving, and has not been changed: pause the queue and try again")
)

// Unedited reports whether an edit was refused for the state that its job is in.
func Unedited(err error) bool {
	return errors.Is(err, ErrAmbiguous) || errors.Is(err, ErrRunning) || errors.Is(err, ErrMoving) || errors.Is(err, inspect.ErrUneditable)
}

// Edited is a job after an edit.
type Edited struct {
	Job
	// Changed lists the fields that have other values than before.
	Changed []string
}

// AppendJSON appends {"changed","job"}.
func (e Edited) AppendJSON(b []byte) []byte {
	changed, _ := json.Marshal(append([]string{}, e.Changed...)) // only text
	return append(AppendJSON(fmt.Appendf(b, `{"changed":%s,"job":`, changed), e.Job, Progress{}), '}')
}

// Edit changes the one job in these states that has an id, ref or digest. It follows the
// job if that moves meanwhile. progress, if set, is as in a Filter.
func Edit(ctx context.Context, q *queue.Queue, states []inspect.State, name string, c Change, progress func()) (Edited, error) {
	change, f := c.at(q.Now()), Filter{IDs: []string{name}, Progress: progress}
	var first time.Time // when the job was first found
	var tried []string  // the fields that a try would have changed
	for tries := 1; ; tries++ {
		j, err := findOne(ctx, q, states, f)
		if errors.Is(err, ErrNoJob) && tries > 1 {
			return Edited{}, fmt.Errorf("%w: %.80q was in %s a moment ago, and has started or ended since", ErrNoJob, name, q.Name())
		}
		if err != nil {
			return Edited{}, err
		}
		first = cmp.Or(first, time.Now())

		edited, ok, err := inspect.Edit(ctx, q, j.Item, change)
		switch {
		case store.Transient(err) && ctx.Err() == nil && time.Since(first) < followPatience:
			// The next look-up shows whether it took effect.
			tried = edited.Changed
			sleep.For(ctx, followPause)
		case err != nil:
			return Edited{}, err
		case ok && len(edited.Changed) > 0:
			return Edited{describe(edited.Item), edited.Changed}, nil
		case ok && (j.State != inspect.StateProcessing || tried != nil):
			// If there was an earlier try, it took effect and its reply was lost.
			return Edited{j, tried}, nil
		case j.State != inspect.StateProcessing:
			tried = edited.Changed
		case time.Since(first) > claimPatience:
			return Edited{}, fmt.Errorf("%w on %s: wait for it to end, or pause the queue and requeue it first", ErrRunning, j.Instance)
		case !sleep.For(ctx, followPause):
			return Edited{}, context.Cause(ctx)
		}
		if time.Since(first) > followPatience && tries > 2 {
			return Edited{}, ErrMoving
		}
		if states, f.IDs = inspect.States, []string{name, change.Ref}; j.Job.Ref != "" {
			f.IDs = []string{j.Job.Ref}
		}
	}
}

// findOne returns the only job that a filter's first name selects.
func findOne(ctx context.Context, q *queue.Queue, states []inspect.State, f Filter) (Job, error) {
	name := f.IDs[0]
	var found []Job
	err := insist(func(repeated bool) (bool, error) {
		found, f.repeated = nil, repeated
		err := List(ctx, q, states, f, func(j Job) error {
			// A job that moves may be seen twice.
			found = slices.DeleteFunc(found, func(seen Job) bool { return j.Job.Ref != "" && seen.Job.Ref == j.Job.Ref })
			// Entries with one digest are equal, so any of them will do.
			if found = append(found, j); len(found) > 1 || j.Job.ID != name && j.Digest() == name {
				return errFound
			}
			return nil
		})
		if errors.Is(err, errFound) {
			err = nil
		}
		// A job that has got its ref in the meantime looks like two.
		return len(found) == 1 || len(found) == 2 && (found[0].Job.Ref != "" || found[1].Job.Ref == ""), err
	})
	switch {
	case err != nil:
		return Job{}, err
	case len(found) == 0:
		return Job{}, fmt.Errorf("%w: %s has no %sjob with the id, ref or digest %.80q", ErrNoJob, q.Name(), onlyState(states), name)
	case len(found) > 1:
		return Job{}, fmt.Errorf("%w, among them %s (%s) and %s (%s): give one of those names, or a state that only one of the jobs is in",
			ErrAmbiguous, found[0].Handle(), found[0].State, found[1].Handle(), found[1].State)
	}
	return found[0], nil
}

var errFound = errors.New("the search has found enough")

func onlyState(states []inspect.State) string {
	if len(states) == 1 {
		return string(states[0]) + " "
	}
	return ""
}
