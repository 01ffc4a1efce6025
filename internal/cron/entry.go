package cron

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"jobd/internal/job"
)

const (
	maxName = 128
	// MaxSettings is how many bytes of JSON a schedule that is set at run time may have.
	MaxSettings = 256 << 10
)

// CheckName says why a text cannot be the name of an entry.
func CheckName(name string) error {
	if len(name) > maxName || job.CheckQueueName(name) != nil {
		return fmt.Errorf(`%.80q is not a cron entry's name: use 1 to %d letters, digits, "_", "-" and "."`, name, maxName)
	}
	return nil
}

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

// ParseTiming reads what Timing returned.
func ParseTiming(timing string) (*Schedule, error) {
	name, text, _ := strings.Cut(timing, " ")
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, err
	}
	s, err := Parse(text, zone)
	if err != nil {
		return nil, fmt.Errorf("%.80q %w", text, err)
	}
	return s, nil
}

// Overlap is the entry's setting of that name.
func (e *Entry) Overlap() string {
	if e.AllowOverlap {
		return "allow"
	}
	return "skip"
}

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

// Names lists the names of entries.
func Names(entries []*Entry) []string {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	return names
}
