// Package jobd runs and enqueues jobs for the jobd daemon.
//
// A [Task] names a kind of job, with the types of its payload and its result. A [Worker] runs tasks as a queue's
// `process`, and a [Client] enqueues them. Retries, limits and schedules are the daemon's.
//
// # Workflows
//
// A handler can make durable calls: [Step], [Sleep], [WaitFor], [Children] and [ChildOutcomes]. Each has a name, under
// which its result is stored with the job. A call that has to wait returns [ErrSuspended], which the handler returns like
// any other error. When the wait is over the handler runs again from the top, and finished calls return what was stored.
// So whatever has an effect, or may differ between two runs, belongs in a Step.
//
// The package jobdtest runs a whole workflow in a unit test.
package jobd
