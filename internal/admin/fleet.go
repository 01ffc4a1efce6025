package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"jobd/internal/cron"
	"jobd/internal/fleet"
	"jobd/internal/queue"
	"jobd/internal/store"
)

// Fleet is a Redis and the configuration through which an operator looks at it.
// A daemon's configuration can be reloaded, so it is read at each use.
type Fleet struct {
	Store *store.Store
	// Limits has an entry for each configured queue.
	Limits func() map[string]Limits
	Cron   func() []*cron.Entry
	// ParseSchedule reads the settings of a schedule that is set at run time.
	ParseSchedule func(name string, settings []byte) (*cron.Entry, error)
}

// Overview is the state of the whole fleet. Its cost does not grow with the number of jobs.
type Overview struct {
	Queues        []Status   `json:"queues"`
	Instances     []Instance `json:"instances"`
	Leader        string     `json:"leader"`
	ScheduledJobs int64      `json:"scheduled_jobs"`
}

// Instance is a daemon whose lease has not been revoked.
type Instance struct {
	fleet.Instance
	Lapsed bool `json:"lapsed"`
}

// Queues lists the queues that are configured here, served anywhere, or left with jobs.
func (f Fleet) Queues(ctx context.Context) ([]string, error) {
	names, err := fleet.Served(ctx, f.Store)
	if err != nil {
		return nil, fmt.Errorf("list the queues: %w", err)
	}
	names = slices.AppendSeq(names, maps.Keys(f.Limits()))
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Overview reads the named queues, or without names all of them.
func (f Fleet) Overview(ctx context.Context, names ...string) (*Overview, error) {
	instances, err := fleet.Instances(ctx, f.Store)
	if err != nil {
		return nil, fmt.Errorf("list the instances: %w", err)
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) == 0 {
		if names, err = f.Queues(ctx); err != nil {
			return nil, err
		}
	}
	o, limits := &Overview{Queues: []Status{}, Instances: []Instance{}}, f.Limits()
	for _, name := range names {
		status, err := readStatus(ctx, f.Store, queue.New(f.Store, name), limits[name], instances)
		if err != nil {
			return nil, fmt.Errorf("count queue %s: %w", name, err)
		}
		o.Queues = append(o.Queues, status)
	}
	for _, i := range instances {
		if !i.Revoked {
			o.Instances = append(o.Instances, Instance{i, !i.Deadline.After(f.Store.Now())})
		}
	}
	if o.Leader, err = fleet.Leader(ctx, f.Store); err != nil {
		return nil, fmt.Errorf("find the leader: %w", err)
	}
	if o.ScheduledJobs, err = queue.SharedSet(f.Store).Len(ctx); err != nil {
		return nil, fmt.Errorf("count scheduled:jobs: %w", err)
	}
	return o, nil
}
