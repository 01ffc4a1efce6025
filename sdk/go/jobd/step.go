package jobd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// stepKey is the context key of the name of the step that is running.
type stepKey struct{}

// Step calls fn, and returns its value once that is stored in Redis. Later runs of the job get the stored value, and do
// not call fn. The value is always as JSON gives it back, so the first run sees the same as the others.
//
// An error from fn is returned as it is, and nothing is stored. A crash between fn's end and the checkpoint also makes
// it run again: the job's Ref and the step's name make an idempotency key. Steps may run in several goroutines at once.
func Step[T any](ctx context.Context, name string, fn func(ctx context.Context) (T, error)) (T, error) {
	var zero T
	r, done, err := enter(ctx, call{Name: name, Kind: kindStep})
	if err != nil {
		return zero, err
	}
	if done != nil {
		return valueOf[T](r, name, done.Value)
	}
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	value, err := fn(context.WithValue(ctx, stepKey{}, name))
	if err != nil {
		return zero, err
	}
	encoded, err := encode(value)
	if err != nil {
		return zero, r.failForGood("the value of the step %q cannot be JSON: %w", name, err)
	}
	if err := r.save(name, encoded); err != nil {
		return zero, err
	}
	return valueOf[T](r, name, encoded)
}

// enter begins a durable call, and returns its result if it has finished.
func enter(ctx context.Context, c call) (r *run, done *record, err error) {
	if r = runOf(ctx); r == nil {
		return nil, nil, errNoJob
	}
	err = r.update(func(j *journal) (err error) {
		// A finished step is skipped, so a later run would never come to a wait inside it.
		if step, inside := ctx.Value(stepKey{}).(string); inside && c.Kind != kindStep {
			return fmt.Errorf("the wait %q is inside the step %q: move it out of the step", c.Name, step)
		}
		done, err = j.enter(c)
		return err
	})
	return r, done, err
}

func valueOf[T any](r *run, name string, raw json.RawMessage) (T, error) {
	value, err := decode[T](raw)
	if err != nil {
		return value, r.failForGood("the value of %q does not fit the type that the handler asks for: %w", name, err)
	}
	return value, nil
}

// save returns once jobd has stored a finished step. A `saved` line does not say which checkpoint it confirms, so only
// one is in flight, and the steps that finish meanwhile share the next.
func (r *run) save(name string, value json.RawMessage) error {
	if err := r.update(func(j *journal) error { j.finishStep(name, value); return nil }); err != nil {
		return err
	}
	r.saving.Lock()
	defer r.saving.Unlock()
	var checkpoint json.RawMessage
	err := r.update(func(j *journal) (err error) {
		if j.unsaved {
			j.unsaved = false
			checkpoint, err = j.state.encode()
		}
		return err
	})
	if err != nil {
		return err
	}
	if checkpoint != nil {
		r.report(reply{State: checkpoint})
		select {
		case <-r.saved:
		case <-r.ctx.Done():
		case <-r.session.closed:
			r.cancel(errors.New("jobd closed the worker's input before it had confirmed a step"))
		}
	}
	// A checkpoint that was given up, this one or one before it, has always ended the run's context.
	if err := r.ctx.Err(); err != nil {
		return fmt.Errorf("saving the step %q: %w: %w", name, context.Cause(r.ctx), err)
	}
	return nil
}
