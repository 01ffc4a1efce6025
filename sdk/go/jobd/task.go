package jobd

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
)

// Task is a kind of job whose payload is a P and whose result is an R. Both travel as JSON.
// It holds no code, so a program that only enqueues can share it with the worker.
type Task[P, R any] struct {
	Queue string // where its jobs go
	Type  string // its jobs' `type`, by which a worker chooses the handler
}

// Job returns a job of this task. Set any other fields on the value before it is enqueued.
func (t Task[P, R]) Job(payload P) Job {
	return Job{Queue: t.Queue, Type: t.Type, Payload: payload}
}

// Jobs yields a job for each payload, as [Children] takes them.
func (t Task[P, R]) Jobs(payloads []P) iter.Seq[Job] {
	return func(yield func(Job) bool) {
		for _, payload := range payloads {
			if !yield(t.Job(payload)) {
				return
			}
		}
	}
}

// Stage returns a job of this task with no payload. In [Job.Then] it gets the result of the job before it, and with
// [Job.Children] the list of their results.
func (t Task[P, R]) Stage() Job {
	return Job{Queue: t.Queue, Type: t.Type}
}

// Handle makes w run this task's jobs with handler, each in a goroutine of its own. Call it before w runs.
// It panics if the task has no Type, or if w already has a handler for that Type.
//
// The handler's context ends when jobd stops the job. An error or a panic fails the run, and jobd retries the job.
// A payload that does not fit P, or a result that cannot be JSON, fails the job for good.
func (t Task[P, R]) Handle(w *Worker, handler func(ctx context.Context, payload P) (R, error)) {
	w.register(t.Queue, t.Type, func(ctx context.Context, raw json.RawMessage) (json.RawMessage, error) {
		payload, err := decode[P](raw)
		if err != nil {
			return nil, Permanent(fmt.Errorf("the payload does not fit the task %q: %w", t.Type, err))
		}
		result, err := handler(ctx, payload)
		if err != nil {
			return nil, err
		}
		encoded, err := encode(result)
		if err != nil {
			return nil, Permanent(fmt.Errorf("the result of the task %q cannot be JSON: %w", t.Type, err))
		}
		return encoded, nil
	})
}
