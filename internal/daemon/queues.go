package daemon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	"jobd/internal/config"
	"jobd/internal/handler"
	"jobd/internal/handler/command"
	"jobd/internal/handler/process"
	"jobd/internal/handler/webhook"
	"jobd/internal/scheduler"
	"jobd/internal/worker"
)

// queues is the queues that this instance serves.
type queues struct {
	running sync.WaitGroup

	mu      sync.Mutex
	workers map[string]*worker.Worker
}

func (qs *queues) names() []string {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	return slices.Sorted(maps.Keys(qs.workers))
}

// startQueues gives each queue a worker and a scheduler, which stop when ctx ends.
func (d *daemon) startQueues(ctx context.Context) error {
	d.queues.mu.Lock()
	defer d.queues.mu.Unlock()
	d.queues.workers = map[string]*worker.Worker{}
	for name, settings := range d.Config.Queues {
		q, log := d.store.Serve(name), d.Log.With(zap.String("queue", name))
		timer := scheduler.ForQueue(q, log)
		w, err := worker.New(worker.Options{
			Queue: q, Lease: d.lease, Policy: policy(settings), Handler: d.handler(d.Config, name, log),
			Scheduled: timer.Expect, Observer: d.metrics.Queue(name), Log: log, Abort: d.abort, Quit: d.quit,
		})
		if err != nil {
			return fmt.Errorf("queue %s: %w", name, err)
		}
		d.queues.workers[name] = w
		d.queues.running.Go(func() { w.Run(ctx) })
		d.queues.running.Go(func() { _ = timer.Run(ctx) })
	}
	return nil
}

func policy(q config.Queue) worker.Policy {
	return worker.Policy{Concurrency: q.Concurrency, MaxAttempts: q.MaxAttempts, Timeout: q.Timeout, Backoff: q.Backoff}
}

func (d *daemon) handler(c *config.Config, name string, log *zap.Logger) func(handler.Listener) (handler.Handler, error) {
	q := c.Queues[name]
	return func(l handler.Listener) (handler.Handler, error) {
		switch {
		case q.URL != "":
			return webhook.New(webhook.Options{
				Queue: name, URL: q.URL, Headers: q.Headers, Secret: q.Secret, Concurrency: q.Concurrency, Log: log,
			}, l)
		case q.Process != nil:
			return process.New(process.Options{
				Queue: name, Argv: q.Process, Dir: c.Dir, Env: c.ChildEnv(q),
				Concurrency: q.Concurrency, Processes: q.Processes, RecycleAfter: q.RecycleAfter,
				KillGrace: d.killGrace(), Supervisor: d.supervisor, Log: log,
			}, l), nil
		default:
			return command.New(command.Options{
				Queue: name, Argv: q.Command, Dir: c.Dir, Env: c.ChildEnv(q),
				KillGrace: d.killGrace(), Supervisor: d.supervisor, Log: log,
			}, l), nil
		}
	}
}
