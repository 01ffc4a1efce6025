package admin

import (
	"context"
	"fmt"
	"strings"

	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
)

// Progress is how far a job has got: by its handler's word while it runs, and otherwise by its children.
type Progress struct {
	// Share is from 0 to 1, or nil if it is not known.
	Share *float64
	Note  string
	// Children is nil unless the job's latest wait is for children.
	Children *Counts
}

// Counts is what has become of a job's children.
type Counts struct {
	Total, Succeeded, Failed int
}

func countsOf(f queue.Family) Counts {
	// A child has failed as soon as one of its stages has, which may be before it has ended.
	return Counts{Total: f.Children, Succeeded: max(0, f.Ended-f.Failed), Failed: f.Failed}
}

// Unfinished is how many children have neither succeeded nor failed.
func (c Counts) Unfinished() int { return c.Total - c.Succeeded - c.Failed }

// ReadProgress costs one command for a job that is running or has children, and none for any other.
func ReadProgress(ctx context.Context, q *queue.Queue, j Job) (Progress, error) {
	p, _, err := readProgress(ctx, q, j)
	return p, err
}

func readProgress(ctx context.Context, q *queue.Queue, j Job) (p Progress, f queue.Family, err error) {
	if f, err = familyOf(ctx, q, j); err != nil {
		return p, f, err
	}
	if f.Phase != "" {
		p.Children = new(countsOf(f))
	}
	switch {
	case j.State == inspect.StateProcessing:
		reported, err := q.Progress(ctx, j.Job.Ref)
		if reported != nil {
			p.Share, p.Note = reported.Share, reported.Note
		}
		return p, f, err
	case f.Children > 0:
		p.Share = new(float64(f.Ended) / float64(f.Children))
	}
	return p, f, nil
}

// familyOf reads the record of a job's children. It has no Phase if there is none.
func familyOf(ctx context.Context, q *queue.Queue, j Job) (queue.Family, error) {
	if parentOf(j) == "" {
		return queue.Family{}, nil
	}
	families, err := q.Families(ctx, parentOf(j))
	if err != nil {
		return queue.Family{}, err
	}
	return families[0], nil
}

// Percent rounds down, so that 100 means done. It is 0 if the share is not known.
func (p Progress) Percent() int {
	if p.Share == nil {
		return 0
	}
	return int(*p.Share*100 + 1e-9) // 0.29 is a little less than that.
}

// Words gives the note or the children's counts. It is empty if there are neither.
func (p Progress) Words() string {
	c := p.Children
	if p.Note != "" || c == nil {
		return p.Note
	}
	text := fmt.Sprintf("%d of %d children ended", c.Succeeded+c.Failed, c.Total)
	if c.Failed > 0 {
		text += fmt.Sprintf(", %d failed", c.Failed)
	}
	return text
}

// The kinds of wait.
const (
	WaitTime     = "time"
	WaitSignal   = "signal"
	WaitChildren = "children"
)

// WaitKind says what a suspended job waits for. It is empty for any other job.
func (j Job) WaitKind() string {
	switch w := j.Job.Wait; {
	case j.State != inspect.StateSuspended || w == nil:
		return ""
	case w.Signal != "":
		return WaitSignal
	case w.Family != "":
		return WaitChildren
	}
	return WaitTime
}

// Awaited completes "it waits for". It is empty unless the job is suspended.
func (j Job) Awaited() string {
	switch j.WaitKind() {
	case WaitSignal:
		return fmt.Sprintf("the signal %q", j.Job.Wait.Signal)
	case WaitChildren:
		return "its children"
	case WaitTime:
		return "its time"
	}
	return ""
}

// Detail says in a few words what a job waits for and how far it has got, or that it is a signal.
// It is empty for most jobs.
func Detail(j Job, p Progress) string {
	var parts []string
	switch {
	case j.Job.Signal != "":
		parts = append(parts, fmt.Sprintf("is the signal %q", j.Job.Signal))
	case j.WaitKind() != "" && p.Children == nil:
		parts = append(parts, "waits for "+j.Awaited())
	}
	if words := p.Words(); words != "" {
		parts = append(parts, words)
	}
	return strings.Join(parts, ", ")
}

// FindActive looks for the job with a ref among those that are running, scheduled or suspended, which takes no scan.
func FindActive(ctx context.Context, q *queue.Queue, ref string) (j Job, found bool, err error) {
	n, err := listOnce(ctx, q, active, Filter{IDs: []string{ref}, Limit: 1, refsOnly: true}, func(match Job) error {
		j = match
		return nil
	})
	return j, n > 0, err
}

// active is the states that are indexed.
var active = []inspect.State{inspect.StateProcessing, inspect.StateSuspended, inspect.StateScheduled}
