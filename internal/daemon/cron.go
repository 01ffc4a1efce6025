package daemon

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"jobd/internal/config"
	"jobd/internal/cron"
	"jobd/internal/cronstore"
	"jobd/internal/queue"
	"jobd/internal/scheduler"
)

// crontab is the cron entries in force.
type crontab struct {
	mu      sync.Mutex
	current []*cron.Entry
	stop    context.CancelFunc
}

func (t *crontab) entries() []*cron.Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current
}

// applyCron enqueues the ticks of the configuration's entries, until ctx ends. It
// starts them all anew: Redis knows how far each has got, so no tick is lost or doubled.
func (d *daemon) applyCron(ctx context.Context, c *config.Config) {
	d.cron.mu.Lock()
	defer d.cron.mu.Unlock()
	if d.cron.stop != nil {
		d.cron.stop()
	}
	ctx, stop := context.WithCancel(ctx)
	d.cron.current, d.cron.stop = c.Cron, stop
	for _, e := range c.Cron {
		ticker := &scheduler.Cron{Entry: e, Queue: queue.Serve(d.store, e.Queue), Log: d.Log.With(zap.String("cron", e.Name), zap.String("queue", e.Queue))}
		d.queues.running.Go(func() { _ = ticker.Run(ctx) })
	}
	d.lease.Refresh()
	d.queues.running.Go(func() { d.warnOfNamesakes(ctx, c.Cron) })
}

// warnOfNamesakes tells of the stored schedules that have the name of an entry in the file.
func (d *daemon) warnOfNamesakes(ctx context.Context, entries []*cron.Entry) {
	namesakes, _ := cronstore.Open(d.store).Read(ctx, cron.Names(entries)) // The ticks report a Redis that fails.
	for _, s := range namesakes {
		d.Log.Warn("a schedule in Redis has the name of a cron entry in the file, and both tick; `jobd cron delete` removes the one in Redis", zap.String("cron", s.Name))
	}
}
