package jobd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"
)

// WaitOption changes a call of [WaitFor], [Children] or [ChildOutcomes].
type WaitOption func(*waitOptions)

type waitOptions struct {
	name  string
	limit *float64
}

// Timeout ends a wait with [ErrTimeout] after d, and cancels the children that have not ended.
// Without it, a wait lasts as long as it takes.
func Timeout(d time.Duration) WaitOption {
	return func(o *waitOptions) { o.limit = seconds(d) }
}

// Named gives a call another name, as is needed to wait for one signal twice.
func Named(name string) WaitOption {
	return func(o *waitOptions) { o.name = name }
}

func collect(options []WaitOption) (o waitOptions) {
	for _, option := range options {
		option(&o)
	}
	return o
}

// Sleep suspends the job for d, during which it has no process and no slot. It returns [ErrSuspended] first, and nil in
// the runs after the sleep.
func Sleep(ctx context.Context, name string, d time.Duration) error {
	_, err := await[json.RawMessage](ctx, call{Name: name, Kind: kindSleep}, wait{For: seconds(d)}, nil)
	return err
}

// WaitFor suspends the job until the signal is sent to its id or its ref. It returns [ErrSuspended] first, and in later
// runs the signal's value or [ErrTimeout]. The call has the signal's name, unless it is [Named].
func WaitFor[T any](ctx context.Context, signal string, options ...WaitOption) (T, error) {
	o := collect(options)
	c := call{Name: cmp.Or(o.name, signal), Kind: kindSignal, Signal: signal}
	if signal == "" {
		c.Name = ""
	}
	return await[T](ctx, c, wait{Signal: signal, For: o.limit}, nil)
}

// Outcome is how a child has ended.
type Outcome[R any] struct {
	Outcome string `json:"outcome"` // succeeded, dead, cancelled, expired, duplicate or replaced
	Result  R      `json:"result"`
	Error   string `json:"error,omitempty"`
}

// Succeeded reports whether the child has a Result.
func (o Outcome[R]) Succeeded() bool { return o.Outcome == "succeeded" }

// Children starts jobs, and suspends this one until they have all ended. It returns [ErrSuspended] first, and in later
// runs their results in their order, or [ErrTimeout]. If a child does not succeed, this job goes dead without running.
//
// The jobs are sent as they are yielded, and only by the run that starts them. For a slice, use [slices.Values].
func Children[R any](ctx context.Context, name string, jobs iter.Seq[Job], options ...WaitOption) ([]R, error) {
	return children[R](ctx, call{Name: name, Kind: kindChildren}, jobs, options)
}

// ChildOutcomes is like [Children], but the job goes on however its children end, and gets the outcome of each.
func ChildOutcomes[R any](ctx context.Context, name string, jobs iter.Seq[Job], options ...WaitOption) ([]Outcome[R], error) {
	outcomes, err := children[Outcome[R]](ctx, call{Name: name, Kind: kindChildren, outcomes: true}, jobs, options)
	if len(outcomes) > 0 && outcomes[0].Outcome == "" && err == nil {
		return nil, runOf(ctx).failForGood("the code has changed: %q was a call of Children and is now one of ChildOutcomes: %s", name, restoreCode)
	}
	return outcomes, err
}

func children[T any](ctx context.Context, c call, jobs iter.Seq[Job], options []WaitOption) ([]T, error) {
	o := collect(options)
	c.Name = cmp.Or(o.name, c.Name)
	w := wait{Children: json.RawMessage("[]"), OnChildFailure: "fail", For: o.limit}
	if c.outcomes {
		w.OnChildFailure = "continue"
	}
	return await[[]T](ctx, c, w, jobs)
}

// await returns the value of c if it has finished. Otherwise it sends any children, and makes the run answer with w.
func await[T any](ctx context.Context, c call, w wait, children iter.Seq[Job]) (T, error) {
	var zero T
	r, done, err := enter(ctx, c)
	switch {
	case err != nil:
		return zero, err
	case done != nil && done.TimedOut:
		return zero, fmt.Errorf("%q: %w", c.Name, ErrTimeout)
	case done != nil:
		return valueOf[T](r, c.Name, done.Value)
	}
	if children != nil {
		if err := r.spawn(ctx, c.Name, children); err != nil {
			return zero, err
		}
	}
	return zero, r.update(func(j *journal) error {
		j.wait = &w
		return ErrSuspended
	})
}

func (r *run) spawn(ctx context.Context, name string, children iter.Seq[Job]) error {
	var pending chunk
	index := 0
	for child := range children {
		encoded, err := child.MarshalJSON()
		if err != nil {
			return r.failForGood("child %d of %q cannot be JSON: %w", index, name, err)
		}
		index++
		if !pending.add(encoded) {
			r.report(reply{Spawn: pending.entries})
			pending = chunk{}
			pending.add(encoded)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	if len(pending.entries) > 0 {
		r.report(reply{Spawn: pending.entries})
	}
	return ctx.Err()
}
