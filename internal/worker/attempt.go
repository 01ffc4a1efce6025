package worker

import (
	"sync/atomic"
	"time"

	"jobd/internal/actor"
	"jobd/internal/handler"
	"jobd/internal/limit/lock"
	"jobd/internal/queue"
	"jobd/internal/tracing"
)

// cause is why jobd stopped an attempt.
type cause uint8

const (
	notStopped cause = iota
	timedOut
	cancelled
	// requeued is for a job that an operator wants stopped and put back.
	requeued
	// withdrawn is for reasons that are not the job's: a shutdown, or a lease that ended.
	withdrawn
)

// attempt is a claim on its way through the worker.
type attempt struct {
	handler.Task
	claim      *queue.Claim
	settlement queue.Settlement

	// deferred says that the job is not due yet. It only has its unique value checked.
	deferred bool
	// wasParked says that the job has been in a wait list since it last ran.
	wasParked bool
	// probe says that the job was claimed while the queue's breaker was open.
	probe bool
	// limited says that the job counts against a max_running, which it may do only under a lease.
	limited bool
	// watched says that the job is in the group that the lineup is watching.
	watched bool
	// cohort is set for a job that is suspected of crashing instances.
	cohort *cohort
	// onTrial says that Redis may have the mark of a trial for this claim.
	onTrial   bool
	admission *queue.Admission
	gathering *queue.Gathering
	lock      *lock.Lock
	// stoppedBy is the operator who has cancelled or requeued the job while it ran.
	stoppedBy actor.Name

	handler  *handlerInUse
	span     *tracing.Span // nil unless the instance traces
	started  time.Time
	began    time.Time // when it was started, by Redis's clock
	took     time.Duration
	unwanted bool // guarded by executor.handover

	// executor.mu guards these. number is the attempt's among the active ones, from 1, or 0 if it is not active.
	number   int
	timesOut time.Time
	stopped  cause

	executor *executor
	report   *report                // nil until the handler reports anything
	log      atomic.Pointer[runLog] // nil until the handler prints or logs anything
	unheard  bool                   // It has been stopped, so its reports need not be stored. reports.mu guards this.
}
