package admin

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
)

const (
	// MaxChildPage is how many children a page may have.
	MaxChildPage = 1000
	// A page ends with the child that takes its results past childPageBytes, or the payloads that were read for it.
	childPageBytes = 4 << 20
)

// ErrNoChildren means that a job has no children to list.
var ErrNoChildren = errors.New("no children")

// Child is one of a job's children, and what has become of it.
type Child struct {
	Index int
	// Name is its id, or else its ref.
	Queue, Ref, Name string
	End              queue.ChildEnd
}

// ChildPage is some of a job's children, in their order.
type ChildPage struct {
	// Parent is the job's ref.
	Parent string
	Counts
	Children []Child
	// Next is the offset of the next page, or 0 if this is the last.
	Next int
}

// FindFamily returns the record of the children of the job with an id or a ref. It looks first where that
// takes no scan, so a job that is running or suspended is found at once, and is preferred to a dead one.
func FindFamily(ctx context.Context, q *queue.Queue, id string) (queue.Family, error) {
	var parents []Job
	var childless *job.Job
	note := func(j Job) error {
		switch {
		case parentOf(j) == "" && j.Job.Signal == "":
			childless = j.Job
		case parentOf(j) == "" || len(parents) == 1 && parents[0].Job.Ref == j.Job.Ref:
		case len(parents) == 1:
			return fmt.Errorf("%w, among them %s (%s) and %s (%s): give a ref", ErrAmbiguous, parents[0].Job.Ref, parents[0].State, j.Job.Ref, j.State)
		default:
			parents = append(parents, j)
		}
		return nil
	}
	err := insist(func(bool) (bool, error) {
		for _, states := range [][]inspect.State{active, Dead, {inspect.StateWaiting, inspect.StateHeld}} {
			err := List(ctx, q, states, Filter{IDs: []string{id}, repeated: true}, note)
			if err != nil || len(parents) > 0 || childless != nil && childless.Ref == id {
				return true, err
			}
		}
		return childless != nil, nil
	})
	switch {
	case err != nil:
		return queue.Family{}, err
	case len(parents) > 0:
		f, err := familyOf(ctx, q, parents[0])
		if err == nil && f.Phase == "" {
			err = fmt.Errorf("job %.200q has %w: %w", id, ErrNoChildren, queue.ErrNoFamily)
		}
		return f, err
	case childless == nil:
		return queue.Family{}, fmt.Errorf("queue %s has no job %.200q, and so %w to list: their results are kept only until the job ends", q.Name(), id, ErrNoChildren)
	case childless.Children != nil:
		return queue.Family{}, fmt.Errorf("job %.200q has %w yet: they start once it is due and an instance has read it", id, ErrNoChildren)
	}
	return queue.Family{}, fmt.Errorf("job %.200q has %w: only those of its latest wait are kept", id, ErrNoChildren)
}

// ReadChildren reads up to limit children from an offset on. Its cost does not depend on the offset.
func ReadChildren(ctx context.Context, q *queue.Queue, f queue.Family, offset, limit int) (ChildPage, error) {
	page := ChildPage{Parent: f.Parent, Counts: countsOf(f)}
	children, err := nameChildren(ctx, q, f, offset, min(offset+limit, f.Children))
	if err != nil {
		return page, err
	}
	size := 0
	err = q.EachChildEnd(ctx, f.ID, offset, offset+len(children), func(end *queue.ChildEnd) bool {
		child := children[len(page.Children)]
		child.End, size = *end, size+len(end.Result)
		page.Children = append(page.Children, child)
		return size <= childPageBytes
	})
	if next := offset + len(page.Children); next < f.Children {
		page.Next = next
	}
	return page, err
}

// nameChildren reads the names of the children from one index up to another. It stops early if they are large.
func nameChildren(ctx context.Context, q *queue.Queue, f queue.Family, from, to int) (children []Child, err error) {
	if from >= to {
		return nil, nil
	}
	size := 0
	err = q.EachMember(ctx, f.ID, from, func(j *job.Job) bool {
		if index := j.Parent.Child; index >= from {
			children = append(children, Child{Index: index, Queue: j.Queue, Ref: j.Ref, Name: j.Name()})
			size += len(j.Payload) + len(j.Children) + len(j.Then)
		}
		return from+len(children) < to && size <= childPageBytes
	})
	if err == nil && len(children) == 0 {
		err = queue.ErrNoFamily
	}
	return children, err
}

// AppendJSON appends the page, with the results as they were written.
func (p ChildPage) AppendJSON(b []byte) []byte {
	b = job.AppendString(append(b, `{"ref":`...), p.Parent)
	b = append(p.appendMembers(append(b, ',')), `,"children":[`...)
	for i, child := range p.Children {
		if i > 0 {
			b = append(b, ',')
		}
		b = child.AppendJSON(b)
	}
	if p.Next == 0 {
		return append(b, `],"next_offset":null}`...)
	}
	return fmt.Appendf(b, `],"next_offset":%d}`, p.Next)
}

// FailedStage reports whether it is one of the child's stages that has not succeeded, which End then names.
func (c Child) FailedStage() bool { return c.End.Ref != "" && c.End.Ref != c.Ref }

// AppendJSON appends the child, with its result as it was written.
func (c Child) AppendJSON(b []byte) []byte {
	b = strconv.AppendInt(append(b, `{"index":`...), int64(c.Index), 10)
	b = job.AppendString(append(b, `,"ref":`...), c.Ref)
	b = job.AppendString(append(b, `,"id":`...), c.Name)
	b = job.AppendString(append(b, `,"queue":`...), c.Queue)
	if c.FailedStage() {
		b = appendLink(append(b, `,"stage":`...), c.End.Queue, c.End.Ref)
	}
	if len(c.End.Result) > job.MaxResults {
		b = append(b, `,"cut":true`...)
	}
	if c.End.Outcome == "" {
		return append(b, `,"outcome":null}`...)
	}
	// The rest is an element of a handler's "results", whose opening brace becomes a comma.
	brace := len(b)
	b = c.End.AppendJSON(b)
	b[brace] = ','
	return b
}
