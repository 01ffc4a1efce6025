package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"jobd/internal/cron"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
)

// ErrOverlap means that a cron entry's job was not added because of an earlier one.
var ErrOverlap = errors.New("an earlier job is unfinished, or within its unique_for")

// CronStatus is an entry with its next and last runs. A nil time means none.
type CronStatus struct {
	Name     string `json:"name"`
	Schedule string `json:"schedule"`
	Timezone string `json:"timezone"`
	Queue    string `json:"queue"`
	Overlap  string `json:"overlap"`

	Next *time.Time `json:"next"`
	// LastTick is the last tick that made a job.
	LastTick    *time.Time `json:"last_tick"`
	LastSuccess *time.Time `json:"last_success"`
	// Due is the first tick that no success has followed. It is in the past while a run is owed.
	Due *time.Time `json:"due"`
}

// ReadCron returns an entry's status, with times in the entry's zone.
func ReadCron(ctx context.Context, db *store.Store, e *cron.Entry) (CronStatus, error) {
	h, err := inspect.ReadCronHistory(ctx, queue.New(db, e.Queue), e.Name)
	if err != nil {
		return CronStatus{}, fmt.Errorf("cron entry %s: %w", e.Name, err)
	}
	local := func(t time.Time) *time.Time {
		if t.IsZero() {
			return nil
		}
		t = t.In(e.Schedule.Zone())
		return &t
	}
	s := CronStatus{
		Name: e.Name, Schedule: e.Schedule.String(), Timezone: e.Schedule.Zone().String(), Queue: e.Queue, Overlap: "skip",
		Next: local(e.Schedule.Next(db.Now())), LastTick: local(h.LastTick), LastSuccess: local(h.LastSuccess),
	}
	if e.AllowOverlap {
		s.Overlap = "allow"
	}
	if h.LastSuccess.After(h.Since) {
		s.Due = local(e.Schedule.Next(h.LastSuccess))
	} else if !h.Since.IsZero() {
		s.Due = local(e.Schedule.Next(h.Since))
	}
	return s, nil
}

// CronStatuses reads every configured entry.
func (f Fleet) CronStatuses(ctx context.Context) ([]CronStatus, error) {
	all := []CronStatus{}
	for _, e := range f.Cron() {
		status, err := ReadCron(ctx, f.Store, e)
		if err != nil {
			return nil, err
		}
		all = append(all, status)
	}
	return all, nil
}

// CronEntry is the configured entry of that name, or nil.
func (f Fleet) CronEntry(name string) *cron.Entry {
	for _, e := range f.Cron() {
		if e.Name == name {
			return e
		}
	}
	return nil
}

// RunCron enqueues an entry's job now, and leaves its ticks as they are.
// With store.ErrUnreplicated the job is in the queue.
func RunCron(ctx context.Context, db *store.Store, e *cron.Entry) (*job.Job, error) {
	if e.TemplateErr != nil {
		return nil, e.TemplateErr
	}
	q := queue.New(db, e.Queue)
	j := e.ManualJob(q.Now())
	err := q.Enqueue(ctx, j)
	switch {
	case j.DuplicateOf != "":
		return nil, fmt.Errorf("%s was not run: %w (ref %s in queue %s); wait for that job, or cancel it", e.Name, ErrOverlap, j.DuplicateOf, e.Queue)
	case err != nil:
		return j, fmt.Errorf("enqueue %s on %s: %w", j.Name(), e.Queue, err)
	}
	return j, nil
}
