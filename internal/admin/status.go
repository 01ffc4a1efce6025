package admin

import (
	"context"
	"fmt"
	"sync"
	"time"

	"jobd/internal/fleet"
	"jobd/internal/job"
	"jobd/internal/limit/ratelimit"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
)

// Limits is what the caller's configuration says of a queue.
type Limits struct {
	Rate        ratelimit.Rate
	RateName    string
	MaxRunning  int
	MaxAttempts int
	PerKey      bool
}

// Reported spells a queue's limits as an instance reports them, but for the rules of per_key.
func (l Limits) Reported(queue string) fleet.Limits {
	r := fleet.Limits{MaxRunning: l.MaxRunning}
	if l.Rate.Limit > 0 {
		r.Rate = l.Rate.String()
	}
	if l.RateName != defaultRateName(queue) {
		r.RateName = l.RateName
	}
	if l.PerKey {
		r.PerKey = "set"
	}
	return r
}

func defaultRateName(queue string) string { return "queue:" + queue }

// Status is a queue's counts, and what holds it back.
type Status struct {
	Name string `json:"name"`
	inspect.Stats
	inspect.Usage
	Holds []Hold `json:"holds"`
	// Uncounted says that a key of the wrong type has left the counts at 0. A hold names the key.
	Uncounted bool `json:"uncounted,omitempty"`
}

// statusReader reads the status of queues as of one look at the registry. It counts each queue once.
type statusReader struct {
	db        *store.Store
	instances []fleet.Instance
	// fallback stands in for the limits of instances that are too old to report theirs.
	fallback map[string]Limits

	mu      sync.Mutex
	counted map[string]Status
}

func newStatusReader(ctx context.Context, db *store.Store, fallback map[string]Limits) (*statusReader, error) {
	instances, err := fleet.Instances(ctx, db)
	if err != nil {
		return nil, fmt.Errorf("list the instances: %w", err)
	}
	return &statusReader{db: db, instances: instances, fallback: fallback, counted: map[string]Status{}}, nil
}

// count gives a queue's status, with no holds but that of a key which keeps it from being counted.
func (r *statusReader) count(ctx context.Context, name string) (Status, error) {
	stats, usage, err := inspect.CountUsage(ctx, queue.New(r.db, name))
	s := Status{Name: name, Stats: stats, Usage: usage, Holds: []Hold{}}
	if s.Uncounted = store.WrongType(err); s.Uncounted {
		s.Holds = append(s.Holds, refusal(err))
	} else if err != nil {
		return s, fmt.Errorf("count queue %s: %w", name, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counted[name] = s
	return s, nil
}

// countAll has count read those of the queues that it has not read yet, in few round trips.
func (r *statusReader) countAll(ctx context.Context, names []string) ([]Status, error) {
	all := make([]Status, len(names))
	var unknown []int
	r.mu.Lock()
	for i, name := range names {
		var known bool
		if all[i], known = r.counted[name]; !known {
			unknown = append(unknown, i)
		}
	}
	r.mu.Unlock()
	return all, r.db.Each(ctx, len(unknown), store.Small, func(ctx context.Context, k int) (err error) {
		all[unknown[k]], err = r.count(ctx, names[unknown[k]])
		return err
	})
}

// read counts a queue's jobs and finds what holds them. It uses none of the queue's rate.
func (r *statusReader) read(ctx context.Context, name string) (Status, error) {
	s, err := r.count(ctx, name)
	if err == nil {
		err = r.findHolds(ctx, &s)
	}
	return s, err
}

func (r *statusReader) findHolds(ctx context.Context, s *Status) (err error) {
	if !s.Uncounted {
		s.Holds, err = newInquiry(r, *s).run(ctx)
	}
	return err
}

// FormatWait rounds up, so that whoever waits that long has waited enough.
func FormatWait(d time.Duration) string {
	unit := time.Second
	if d < unit {
		unit = time.Millisecond
	}
	return job.FormatDuration((d + unit - 1).Truncate(unit))
}
