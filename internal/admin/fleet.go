package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"jobd/internal/cron"
	"jobd/internal/fleet"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
)

// Fleet is a Redis and the configuration through which an operator looks at it.
// A daemon's configuration can be reloaded, so it is read at each use.
type Fleet struct {
	Store *store.Store
	// Limits has an entry for each configured queue.
	Limits func() map[string]Limits
	// Has, if it is set, is a quick way to ask whether Limits has an entry.
	Has  func(queue string) bool
	Cron func() []*cron.Entry
	// ParseSchedule reads the settings of a schedule that is set at run time.
	ParseSchedule func(name string, settings []byte) (*cron.Entry, error)
}

// Overview is the state of the whole fleet. Its cost does not grow with the number of jobs.
type Overview struct {
	Queues        []Status   `json:"queues"`
	Instances     []Instance `json:"instances"`
	Leader        string     `json:"leader"`
	ScheduledJobs int64      `json:"scheduled_jobs"`
	// ScheduledError is set if another program has given scheduled:jobs another type.
	ScheduledError string `json:"scheduled_jobs_error,omitempty"`
}

// Instance is a daemon whose lease has not been revoked.
type Instance struct {
	fleet.Instance
	Lapsed bool `json:"lapsed"`
}

// Configures reports whether the caller's configuration has a queue.
func (f Fleet) Configures(queue string) bool {
	if f.Has != nil {
		return f.Has(queue)
	}
	_, has := f.Limits()[queue]
	return has
}

// Queues lists the queues that are configured here, served anywhere, or left with jobs, and those that jobd has sent
// jobs to and that nobody serves.
func (f Fleet) Queues(ctx context.Context) ([]string, error) {
	var names, unserved []string
	err := f.Store.All(ctx, func(ctx context.Context) (err error) {
		names, err = fleet.Served(ctx, f.Store)
		return during(err, "list the queues")
	}, func(ctx context.Context) (err error) {
		unserved, err = fleet.Unserved(ctx, f.Store)
		return during(err, "list the unserved queues in "+f.Store.UnservedKey())
	})
	if err != nil {
		return nil, err
	}
	names = slices.AppendSeq(append(names, unserved...), maps.Keys(f.Limits()))
	slices.Sort(names)
	return slices.Compact(names), nil
}

// NoticeStrays makes a short search for queues that only a bare push has ever named, which the leader otherwise
// finds at its next sweep. Whatever it misses is left to that.
func (f Fleet) NoticeStrays(ctx context.Context) {
	const scanTime = 100 * time.Millisecond
	scanning, stop := context.WithTimeout(ctx, scanTime)
	defer stop()
	found, _ := queue.ScanLists(scanning, f.Store)
	if known, err := f.Queues(ctx); err == nil {
		_ = inspect.ListStrays(ctx, f.Store, found.Queues, known)
	}
}

// Overview reads the named queues, or without names all of them.
func (f Fleet) Overview(ctx context.Context, names ...string) (*Overview, error) {
	var r *statusReader
	o := &Overview{}
	err := f.Store.All(ctx, func(ctx context.Context) (err error) {
		r, err = newStatusReader(ctx, f.Store, f.Limits())
		return err
	}, func(ctx context.Context) (err error) {
		if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) == 0 {
			names, err = f.Queues(ctx)
		}
		return err
	}, func(ctx context.Context) (err error) {
		o.Leader, err = f.leader(ctx)
		return err
	}, func(ctx context.Context) (err error) {
		if o.ScheduledJobs, err = queue.SharedSet(f.Store).Len(ctx); store.WrongType(err) {
			o.ScheduledError, err = err.Error(), nil
		}
		return during(err, "count scheduled:jobs")
	})
	if err != nil {
		return nil, err
	}
	o.Instances = r.unrevoked()
	if o.Queues, err = r.countAll(ctx, names); err != nil {
		return nil, err
	}
	err = f.Store.Each(ctx, len(names), store.Small, func(ctx context.Context, i int) error { return r.findHolds(ctx, &o.Queues[i]) })
	if err != nil {
		return nil, err
	}
	return o, nil
}

func (f Fleet) leader(ctx context.Context) (string, error) {
	name, err := fleet.Leader(ctx, f.Store)
	return name, during(err, "find the leader")
}

// during says in an error, if there is one, what was being done.
func during(err error, task string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", task, err)
}

func (r *statusReader) unrevoked() []Instance {
	all := []Instance{}
	for _, i := range r.instances {
		if !i.Revoked {
			all = append(all, Instance{i, !i.Deadline.After(r.db.Now())})
		}
	}
	return all
}
