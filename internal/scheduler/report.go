package scheduler

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/cronstore"
	"jobd/internal/fleet"
	"jobd/internal/store"
)

const (
	// reportInterval is the least time between two lines of one kind.
	reportInterval = time.Minute
	// maxReported bounds the queues that are checked for one line.
	maxReported = 100
	// maxSkipped is how many skipped ticks get a line although the ticks have not paused.
	maxSkipped = cronstore.MaxSchedules
)

// tickReport sums up for the log what became of the ticks of stored schedules, which are too many for a line each.
type tickReport struct {
	store *store.Store
	log   *zap.Logger

	mu      sync.Mutex
	skipped int
	example string          // the name of a schedule that was skipped
	queues  map[string]bool // that were offered ticks
	// These say when each kind of line was last due.
	failedAt, skippedAt, checkedAt time.Time
}

// isDue reports whether a line may be written, and if so notes the time.
func isDue(last *time.Time) bool {
	due := time.Since(*last) >= reportInterval
	if due {
		*last = time.Now()
	}
	return due
}

func (r *tickReport) failed(ctx context.Context, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if lasting(err) && ctx.Err() == nil && isDue(&r.failedAt) {
		r.log.Error("cannot enqueue the ticks of stored schedules; will keep trying", zap.Error(err))
	}
}

func (r *tickReport) delivered(d *delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, result := range d.reply.Results {
		if result.Skipped {
			r.skipped, r.example = r.skipped+1, d.schedules[i].Name
		}
	}
	if r.queues == nil {
		r.queues = map[string]bool{}
	}
	if len(r.queues) < maxReported {
		r.queues[d.queue.Name()] = true
	}
}

// flush writes the lines that are due. It waits for a pause in the ticks, so that a burst makes one line.
// No delivery may be under way.
func (r *tickReport) flush(ctx context.Context, paused bool) {
	if r.skipped > 0 && (paused || r.skipped >= maxSkipped) && isDue(&r.skippedAt) {
		r.log.Warn("skipped ticks of stored schedules: an earlier job is unfinished, or within its unique_for",
			zap.Int("ticks", r.skipped), zap.String("cron", r.example))
		r.skipped = 0
	}
	if len(r.queues) > 0 && time.Since(r.checkedAt) >= reportInterval {
		r.warnOfUnserved(ctx)
	}
}

func (r *tickReport) warnOfUnserved(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	instances, err := fleet.Instances(ctx, r.store)
	now := r.store.Now()
	isThis := func(i fleet.Instance) bool { return i.Running(now) && strings.HasPrefix(i.Name, r.store.Source()+"-") }
	if err == nil && !slices.ContainsFunc(instances, isThis) {
		return // Until this instance has joined, its own queues would seem unserved.
	}
	queues := slices.DeleteFunc(slices.Sorted(maps.Keys(r.queues)), func(name string) bool { return fleet.Serves(instances, name, now) })
	if err == nil && len(queues) > 0 {
		r.log.Warn("stored schedules tick into queues that no running instance serves; their jobs wait until one does", zap.Strings("queues", queues))
	}
	r.queues, r.checkedAt = nil, time.Now()
}
