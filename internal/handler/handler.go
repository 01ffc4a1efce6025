// Package handler defines how a worker hands jobs to the code that does them.
// Its subpackages are the three kinds (command, webhook and process), and the protocol that they share.
package handler

import (
	"time"

	"jobd/internal/job"
	"jobd/internal/transcript"
)

// Bounds on what jobd keeps of a handler's output.
const (
	MaxResult = 1 << 20 // the first bytes of a result
	MaxError  = 4 << 10 // the last bytes of an error
	// MaxLogLine is the length at which a line of a job's log is broken in two.
	MaxLogLine = transcript.MaxLine
)

// Stream is where a handler has printed something.
type Stream = transcript.Stream

// The streams of a process.
const (
	Stdout = transcript.Stdout
	Stderr = transcript.Stderr
)

// Handler runs the jobs of one queue, or of one pool. Its methods are safe for concurrent use,
// and all but Close return without waiting for a job, a pipe or the network.
type Handler interface {
	// Room is how many more tasks could begin at once. The worker also applies
	// the queue's concurrency, so a handler with no bound of its own returns math.MaxInt.
	Room() int
	// Start begins the tasks. Each is given to Listener.Finished exactly once,
	// when its work has really ended. The slice is the caller's again on return.
	Start(tasks []*Task)
	// Stop ends a task's work early. It does nothing to a task that has finished, and
	// nothing more to one that it has been called for, unless the urgency has risen.
	Stop(task *Task, urgency Urgency)
	// Close waits until the handler's processes and goroutines have ended.
	// The caller has no unfinished task.
	Close()
}

// Gatherer is a Handler that may keep tasks back, to begin several together.
type Gatherer interface {
	Handler
	// Flush ends the wait of the tasks that it has now, since no more will come.
	Flush()
}

// Clock is the timeout of a task.
type Clock interface {
	// Begin starts the timeout of a Gathered task, and moves its Deadline to match. It is
	// called at most once, before the task has finished. It never blocks, and never calls the handler.
	Begin()
}

// Starter is a Handler that has no room until a worker has started, which may fail.
type Starter interface {
	// StartError is why a worker last failed to start, or nil. Listener.RoomGrew follows a change.
	StartError() error
}

// Urgency is how soon a stop must take effect. It matters only to a worker that can be asked to stop a job.
type Urgency uint8

const (
	// Patient gives the worker some seconds to answer, so that its other jobs can go on.
	Patient Urgency = iota
	// Urgent ends the work within one and a half times the handler's KillGrace, on which locks and leases rely.
	Urgent
)

// Listener hears from a handler, on any goroutine. Its methods never block and
// never call the handler.
type Listener interface {
	// Finished takes tasks whose Result is set. The slice is the caller's again on return.
	Finished(tasks ...*Task)
	// RoomGrew says that Room has risen for a reason other than a finished task.
	RoomGrew()
}

// Task is one attempt at a job.
type Task struct {
	// Queue is the job's. A pool's handler has those of several.
	Queue string
	// Job is read-only to the handler. The attempt's number is Job.Attempts+1.
	Job *job.Job
	// Deadline is when the attempt times out, by this host's clock.
	Deadline time.Time
	// Gathered is set by a Start that keeps the task back. The timeout then counts from its call of Clock.Begin.
	Gathered bool
	Clock    Clock
	// Reporter takes what the handler says about the job while it runs.
	Reporter Reporter
	Result   Result
}

// Reporter hears from the handler of one task, until that is finished. Calls come one at a time,
// in the order of the handler's lines. It keeps none of the bytes that it is given.
//
// An error is the reason for which the run has failed. The handler makes no further call, and
// finishes the task as Failed with that reason, whatever its answer.
type Reporter interface {
	// Progress takes the share of the work that is done, from 0 to 1, and a note. Nil leaves either as it is.
	Progress(share *float64, note *string)
	Log(text string)
	// Output takes whole lines that the handler has printed, for the job's log. The last needs no newline. Unlike
	// the other methods, it may be called on any goroutine at any time. It never blocks, and keeps a bounded amount.
	Output(stream Stream, text []byte)
	// Checkpoint takes a state as JSON. Unless it is nil, saved is called once Redis has this
	// state and no later one has come. That is on another goroutine, which it must not block.
	Checkpoint(state []byte, saved func()) error
	// Spawn takes a JSON list of children. It waits while Redis is behind with storing
	// them, so the handler must hold no lock. Stopping the task ends the wait.
	Spawn(children []byte) error
}

// Wait is a handler's answer that the job is to run again later.
type Wait struct {
	// For is how long the job waits, or waits at most. It is nil only beside Signal or Children.
	For *time.Duration
	// Hold is for a wait with neither Signal nor Children.
	Hold   Hold
	Signal string
	// Children says that the job waits for those that the run has spawned. It excludes Signal.
	Children bool
	// OnChildFailure, if it is set, takes the place of the job's.
	OnChildFailure job.FailurePolicy
}

// Hold is what may start no job during a wait.
type Hold string

// What a wait can hold, for up to MaxHold.
const (
	HoldQueue Hold = "queue"
	HoldKey   Hold = "key"

	MaxHold = 24 * time.Hour
)

// Status is how an attempt ended.
type Status uint8

const (
	// Succeeded ends the job.
	Succeeded Status = iota + 1
	// Failed spends an attempt.
	Failed
	// Rejected fails the job for good.
	Rejected
	// Stopped means that Stop ended the work. Whoever called it knows why.
	Stopped
	// Interrupted means that the work was ended through no fault of the job's, as
	// when its process was killed to stop another. It costs no attempt.
	Interrupted
	// Unsent means that the job never got to the handler, and that the next may well
	// get there. It costs no attempt, and the job can still expire.
	Unsent
	// Unreachable means that the job never got to the handler, and that the next
	// would fare no better. It costs no attempt, and the worker waits before it tries again.
	Unreachable
	// Unavailable means that the handler answered that it cannot work now. The
	// worker's breaker decides whether that costs an attempt.
	Unavailable
	// Crashed means that a worker process with room for several jobs died, or a batch failed,
	// before it answered this one. Only if Sharers is 1 is that known to be the job's doing.
	Crashed
	// Waiting means that the handler has answered with a Wait. It costs no attempt.
	Waiting
)

// Result is what came of a task.
type Result struct {
	Status Status
	// Output is the bytes of a success's result, at most MaxResult. See Value.
	Output []byte
	// Cut says that Output is only the start of the result.
	Cut bool
	// Then, if it is set, is the JSON of the stages that take the place of the job's own after a success.
	Then []byte
	// Wait is set if the status is Waiting.
	Wait *Wait
	// State, if it is set, is the JSON of a state to store in the same step as a wait or a failure.
	State []byte
	// Error is valid UTF-8 of at most MaxError bytes.
	Error string
	// RetryAfter, if positive, replaces the backoff of a failed attempt.
	RetryAfter time.Duration
	// Abandoned says that jobd only closed the connection, so that the work may go on
	// until the task's Deadline, or until its batch's, which is Until.
	Abandoned bool
	Until     time.Time
	// Sharers is how many unanswered jobs a crashed worker had read, this one included.
	// It is 1 only if the job had the worker to itself for its whole run. A batch is
	// like a worker, and also gives this for a job that was stopped, since any of them may have hung.
	Sharers int
	// Behind says that an older job was still unanswered in the same worker when this one
	// crashed or was stopped. A worker that runs its jobs one by one never began this one.
	Behind bool
}
