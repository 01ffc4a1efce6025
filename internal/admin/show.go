package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"jobd/internal/events"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
)

// A Story has at most this many jobs and events, and ends after the job that passes storyBytes.
const (
	storyJobs   = 20
	storyEvents = 100
	storyBytes  = 16 << 20
)

// Story is what is known of an id.
type Story struct {
	Jobs []Job
	// Trees has the tree of each job. Until ReadTrees, those have no branches.
	Trees  []*Tree
	Kept   *queue.Record
	Events []events.Event // oldest first
	// More says that further jobs have the id.
	More bool
}

// Empty reports whether nothing is known.
func (s Story) Empty() bool { return len(s.Jobs) == 0 && s.Kept == nil && len(s.Events) == 0 }

// Show finds the jobs with an id, ref or digest in any state, their kept outcome and their recent events.
// progress, if set, is as in a Filter.
func Show(ctx context.Context, db *store.Store, q *queue.Queue, id string, progress func()) (Story, error) {
	var s Story
	if id == "" {
		return s, nil
	}
	err := insist(func(repeated bool) (bool, error) {
		size := 0
		err := List(ctx, q, inspect.States, Filter{IDs: []string{id}, Limit: storyJobs + 1, Progress: progress, repeated: repeated}, func(j Job) error {
			if s.More = s.More || len(s.Jobs) == storyJobs || size > storyBytes; !s.More {
				s.Jobs, size = append(s.Jobs, j), size+len(j.Entry)
			}
			return nil
		})
		return len(s.Jobs) > 0, err
	})
	if err != nil {
		return s, err
	}
	for i, j := range s.Jobs {
		s.Jobs[i].Why = explain(ctx, q, j)
		tree, err := readNode(ctx, q, j)
		if err != nil {
			return s, err
		}
		s.Trees = append(s.Trees, tree)
	}
	if len(s.Jobs) > 0 && s.Jobs[0].Digest() == id {
		id = cmp.Or(s.Jobs[0].Job.Ref, s.Jobs[0].Job.ID, id)
	}
	if s.Events, err = events.Recent(ctx, db, q, storyEvents, events.Filter{ID: id}); err != nil {
		return s, err
	}
	slices.Reverse(s.Events)
	if s.Kept, err = q.Kept(ctx, id); err != nil || s.Kept != nil || len(s.Events) == 0 {
		return s, err
	}
	// An outcome is kept under the job's id, and this may be its ref.
	kept, err := q.Kept(ctx, s.Events[0].Field("id"))
	if kept != nil && kept.Ref == id {
		s.Kept = kept
	}
	return s, err
}

// ReadTrees finds some descendants of each job. Its cost does not grow with their number, or with a backlog.
func (s Story) ReadTrees(ctx context.Context, db *store.Store) error {
	r := treeReader{db: db}
	for _, root := range s.Trees {
		if err := r.grow(ctx, root); err != nil {
			return err
		}
	}
	return nil
}

// AppendJSON appends {"jobs","more","kept","events"}, with payloads, states and the result as they were written.
func (s Story) AppendJSON(b []byte) []byte {
	b = append(b, `{"jobs":[`...)
	for i, j := range s.Jobs {
		if i > 0 {
			b = append(b, ',')
		}
		if b = AppendJSON(b, j, s.Trees[i].Progress); j.Job.State != nil {
			b = append(append(append(b[:len(b)-1], `,"saved_state":`...), j.Job.State...), '}')
		}
	}
	b = append(strconv.AppendBool(append(b, `],"more":`...), s.More), `,"kept":`...)
	if s.Kept == nil {
		b = append(b, "null"...)
	} else {
		b = append(b, s.Kept.Encode()...)
	}
	history, _ := json.Marshal(append([]events.Event{}, s.Events...)) // Recent gives only well-formed ones
	return append(append(append(b, `,"events":`...), history...), '}')
}
