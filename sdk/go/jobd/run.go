package jobd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
)

// run is one call of a handler.
type run struct {
	session *session
	job     *request
	ctx     context.Context
	cancel  context.CancelCauseFunc

	saving sync.Mutex // held while a checkpoint is in flight
	saved  chan struct{}

	mu      sync.Mutex
	journal journal
	fault   error // fails the run whatever the handler returns
	ended   bool
}

type runKey struct{}

func newRun(ctx context.Context, s *session, job *request) *run {
	r := &run{session: s, job: job, saved: make(chan struct{}, 1)}
	r.ctx, r.cancel = context.WithCancelCause(context.WithValue(ctx, runKey{}, r))
	return r
}

func runOf(ctx context.Context) *run {
	r, _ := ctx.Value(runKey{}).(*run)
	return r
}

// execute answers exactly once, even if the handler panics or ends its goroutine.
func (r *run) execute() {
	var answer *reply
	defer func() {
		if answer == nil {
			crashed := failure(crash(recover()))
			answer = &crashed
		}
		r.mu.Lock()
		r.ended = true
		r.mu.Unlock()
		r.cancel(nil)
		r.send(*answer)
		r.session.finish(r)
	}()
	concluded := r.conclude(r.call())
	answer = &concluded
}

// crash cuts a deep stack, because jobd keeps only an error's last 4 KiB and the cause is at the top.
func crash(value any) error {
	if value == nil {
		value = "the handler called runtime.Goexit"
	}
	return fmt.Errorf("panic: %.900s\n\n%.3000s", fmt.Sprint(value), debug.Stack())
}

func (r *run) call() (json.RawMessage, error) {
	handler, err := r.session.worker.handlerFor(r.job.Queue, r.job.Type)
	if err != nil {
		return nil, err
	}
	if err := r.journal.load(r.job.State, r.job.Resumed); err != nil {
		return nil, Permanent(err)
	}
	return handler(r.ctx, r.job.Payload)
}

// conclude decides by what the durable calls have recorded before it looks at what the handler returned,
// so that a dropped error never makes a job succeed.
func (r *run) conclude(result json.RawMessage, err error) reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	j := &r.journal
	switch {
	case r.fault != nil:
		return failure(r.fault)
	case j.wait != nil:
		state, stateErr := j.suspension()
		if stateErr != nil {
			return failure(Permanent(stateErr))
		}
		answer := reply{Wait: j.wait, State: state}
		if err != nil && !errors.Is(err, ErrSuspended) {
			answer.Log = fmt.Sprintf("the job waits at %q, although its handler returned another error: %v", j.next.Name, err)
		}
		return answer
	case err != nil:
		return failure(err)
	case j.next != nil:
		return failure(fmt.Errorf("the handler returned before its call %q had listed its children", j.next.Name))
	}
	if err := j.checkReached("returned"); err != nil {
		return failure(Permanent(err))
	}
	return reply{Result: result}
}

// update calls change with the journal, unless the run can make no more durable calls.
// An error from change is a mistake in the workflow, which no retry mends.
func (r *run) update(change func(*journal) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return errNoJob
	}
	if r.fault != nil {
		return r.fault
	}
	err := change(&r.journal)
	if err == nil || errors.Is(err, ErrSuspended) {
		return err
	}
	r.fault = Permanent(err)
	return r.fault
}

// failForGood records a mistake in the workflow, and returns the error for the handler.
func (r *run) failForGood(format string, args ...any) error {
	return r.update(func(*journal) error { return fmt.Errorf(format, args...) })
}

// report drops a line that comes after the answer, as from a goroutine that the handler left behind.
func (r *run) report(line reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended {
		r.send(line)
	}
}

func (r *run) send(line reply) {
	line.Seq = r.job.Seq
	r.session.out.send(line.line())
}
