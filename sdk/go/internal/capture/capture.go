// Package capture lets jobdtest take the jobs that a handler enqueues, whichever client the handler uses.
package capture

// Key is the context key of a func(jobd.Job), which then gets each job in place of Redis or the API.
type Key struct{}
