package jobd

import (
	"errors"
	"fmt"
	"time"
)

var (
	// ErrSuspended comes from a durable call when the job has to wait. The handler should return it at once.
	// The job waits whatever the handler returns, and no later step runs.
	ErrSuspended = errors.New("jobd: the job is suspended; return this error from the handler")

	// ErrTimeout comes from a wait whose [Timeout] has passed. A handler that returns it fails the job for good,
	// since a retry would get the same.
	ErrTimeout = errors.New("the wait timed out")

	// ErrStopped is the [context.Cause] of a handler's context when jobd has stopped the job: for a cancel, a requeue,
	// a timeout, a shutdown, or a lost lock or lease.
	ErrStopped = errors.New("jobd stopped the job")

	errNoJob = errors.New("jobd: the context is not that of a running job: pass on the handler's, or use jobdtest in a test")
)

// Permanent marks err so that the job goes to the dead list with no retry. Like the other marks, it returns nil for nil,
// and is found through any wrapping.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{marked{err}}
}

// RetryAfter marks err so that the job is retried after delay, in place of the queue's backoff.
func RetryAfter(delay time.Duration, err error) error {
	if err == nil {
		return nil
	}
	return retryError{marked{err}, delay}
}

// Unavailable marks err as an outage of something that every job needs. The queue's breaker then decides whether the job
// spends an attempt.
func Unavailable(err error) error {
	if err == nil {
		return nil
	}
	return unavailableError{marked{err}}
}

type marked struct{ error }

func (m marked) Unwrap() error { return m.error }

// Format keeps the stack that the marked error may print for %+v.
func (m marked) Format(f fmt.State, verb rune) { fmt.Fprintf(f, fmt.FormatString(f, verb), m.error) }

type (
	permanentError   struct{ marked }
	unavailableError struct{ marked }
	retryError       struct {
		marked
		delay time.Duration
	}
)
