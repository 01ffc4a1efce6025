// Package jobdtest runs a job with its whole workflow in a unit test, with no Redis, no jobd and no waiting.
//
// The worker gets the same lines as from jobd, so every wait really replays the handler through JSON. Children and stages
// run one after another on the same worker; to stand in for a task, handle it with another function. A job has one
// attempt unless it sets MaxAttempts. Delays, timeouts, locks, Unique, Cache and Debounce have no effect.
package jobdtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"jobd.example/sdk/internal/capture"
	"jobd.example/sdk/jobd"
)

// Result is what became of a job.
type Result[R any] struct {
	Value R     // the job's own result; those of its stages are in Jobs
	Err   error // why the job or one of its stages did not succeed; a *Failure if it went dead
	Trace
}

// Trace is what a job, its children and its stages did, in order.
type Trace struct {
	Steps    []string        // the names of the steps that ran and were saved
	Sleeps   []time.Duration // the sleeps, and the time limits that passed
	Logs     []string
	Progress []Progress
	Enqueued []jobd.Job // the jobs that handlers gave to any Client, which do not run
	Jobs     []Ended    // every job that ran, as it ended
}

// Progress is one call of [jobd.Progress].
type Progress struct {
	Share float64
	Note  string
}

// Ended is a job that has succeeded or failed.
type Ended struct {
	jobd.JobInfo
	Runs   int // how often its handler was called
	Result json.RawMessage
	Err    error
}

// Failure is the last error of a job that went dead. It is text, as it is for jobd.
type Failure struct {
	Message     string
	Permanent   bool
	Unavailable bool
	RetryAfter  time.Duration
}

func (f *Failure) Error() string { return f.Message }

// ErrNoSignal is the error of a job that waits, with no timeout, for a signal that the test has not given.
var ErrNoSignal = errors.New("the job would wait for ever")

// Signal is a signal that the test sends. Each ends one wait for its name, by any job of the workflow.
type Signal struct {
	Name  string
	Value any
}

// Run runs job on worker to its end, and decodes its result into an R. Sleeps pass at once. A wait for a signal takes the
// first of signals with that name, and times out if there is none.
func Run[R any](ctx context.Context, worker *jobd.Worker, job jobd.Job, signals ...Signal) Result[R] {
	var result Result[R]
	value, err := simulate(ctx, worker, job, signals, &result.Trace)
	if value != nil {
		if decodeErr := json.Unmarshal(value, &result.Value); decodeErr != nil && err == nil {
			err = fmt.Errorf("the result %.200s does not fit the type that the test asks for: %w", value, decodeErr)
		}
	}
	result.Err = err
	return result
}

func simulate(ctx context.Context, worker *jobd.Worker, job jobd.Job, signals []Signal, trace *Trace) (json.RawMessage, error) {
	d := &daemon{trace: trace}
	for _, signal := range signals {
		e, err := entryOf(jobd.Job{Signal: signal.Name, Payload: signal.Value})
		if err != nil {
			return nil, fmt.Errorf("the value of the signal %q cannot be JSON: %w", signal.Name, err)
		}
		d.keepSignal(e)
	}
	first, err := entryOf(job)
	if err != nil {
		return nil, fmt.Errorf("the job cannot be JSON: %w", err)
	}
	d.link = connect(context.WithValue(ctx, capture.Key{}, d.enqueue), worker)
	defer d.link.close()

	value, err := d.runJob(first)
	if err == nil {
		_, err = d.runStages(first, value)
	}
	return value, err
}
