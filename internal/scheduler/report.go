package scheduler

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/fleet"
	"jobd/internal/store"
)

const (
	// reportInterval is the least time between two lines of one kind.
	reportInterval = time.Minute
	// maxReported bounds the queues that are checked for one line.
	maxReported = 100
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
	if r.skipped > 0 && (paused || r.skipped >= 1_000_000) && isDue(&r.skippedAt) {
		r.log.Warn("skipped ticks of stored schedules: an earlier job is unfinished, or within its unique_for",
			zap.Int("ticks", r.skipped), zap.String("cron", r.example))
		r.skipped = 0
	}
	if len(r.queues) == 0 || !isDue(&r.checkedAt) {
		return
	}
	queues := slices.Sorted(maps.Keys(r.queues))
	r.queues = nil
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	instances, err := fleet.Instances(ctx, r.store)
	if err != nil || len(instances) == 0 { // Even this instance has yet to join.
		return
	}
	now := r.store.Now()
	if queues = slices.DeleteFunc(queues, func(name string) bool { return fleet.Serves(instances, name, now) }); len(queues) > 0 {
		r.log.Warn("stored schedules tick into queues that no running instance serves; their jobs wait until one does", zap.Strings("queues", queues))
	}
}
