package cron

import (
	"cmp"
	"time"

	"jobd/internal/job"
)

// Entry is a job that recurs.
type Entry struct {
	Name     string
	Queue    string
	Schedule *Schedule
	Template job.Job
	// AllowOverlap adds a job even while the last one is unfinished.
	AllowOverlap bool
	// TemplateErr is why Template could not be read, in a command that may not need it.
	TemplateErr error
}

// Timing changes whenever the entry's ticks may.
func (e *Entry) Timing() string { return e.Schedule.Zone().String() + " " + e.Schedule.String() }

// Job is the job for a tick, to be enqueued now. Its delay and expiry count from the tick.
func (e *Entry) Job(tick, now time.Time) *job.Job {
	return e.job(tick.UTC().Format(time.RFC3339), tick, now)
}

// ManualJob is the job for a run that an operator asks for.
func (e *Entry) ManualJob(now time.Time) *job.Job {
	return e.job("manual-"+now.UTC().Format(time.RFC3339), now, now)
}

func (e *Entry) job(occasion string, tick, now time.Time) *job.Job {
	j := e.Template
	j.ID = cmp.Or(j.ID, e.Name+"@"+occasion)
	j.Ref, j.Cron = job.NewRef(), e.Name
	j.MaxAttempts = cmp.Or(j.MaxAttempts, 1)
	if !e.AllowOverlap {
		// The template's own value, if it has one, keeps the entry's jobs apart just as well.
		j.Unique = cmp.Or(j.Unique, "jobd:cron:"+e.Name)
	}
	j.Anchor(tick.Truncate(time.Millisecond))
	j.EnqueuedAt = now.Truncate(time.Millisecond)
	return &j
}
