package daemon

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/config"
	"jobd/internal/queue"
	"jobd/internal/ranking"
	"jobd/internal/worker"
)

// queues is the queues that this instance serves, and those that it is still draining.
type queues struct {
	shared  *worker.Shared
	running sync.WaitGroup

	mu     sync.Mutex
	served map[string]*served
}

type served struct {
	worker  *worker.Worker
	handler handlerSpec
	stop    context.CancelFunc // nil once it has been called
	done    chan struct{}
}

func (qs *queues) names() []string {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	return slices.Sorted(maps.Keys(qs.served))
}

// applyQueues makes the instance serve the configuration's queues, until ctx ends.
// Jobs that are running finish with the handler that they started with.
func (d *daemon) applyQueues(ctx context.Context, c *config.Config) error {
	d.queues.mu.Lock()
	defer d.queues.mu.Unlock()
	for name, s := range d.queues.served {
		if _, kept := c.Queues[name]; !kept && s.stop != nil {
			s.stop()
			s.stop = nil
		}
	}
	for name, settings := range c.Queues {
		spec, s := d.handlerSpec(c, name), d.queues.served[name]
		switch {
		case s == nil || s.stop == nil:
			if err := d.startQueue(ctx, name, d.policy(name, settings), spec); err != nil {
				return fmt.Errorf("queue %s: %w", name, err)
			}
		case reflect.DeepEqual(spec, s.handler):
			s.worker.Reconfigure(d.policy(name, settings), nil)
		default:
			s.handler = spec
			s.worker.Reconfigure(d.policy(name, settings), d.handler(spec))
		}
	}
	d.lease.Refresh()
	return nil
}

// startQueue gives a queue a worker and a place in the scheduler. It needs the mutex.
func (d *daemon) startQueue(ctx context.Context, name string, policy worker.Policy, spec handlerSpec) error {
	q, log := queue.Serve(d.store, name), d.Log.With(zap.String("queue", name))
	mover, rankings := d.scheduler.Add(q, log), ranking.NewRecorder(q, log)
	w, err := worker.New(worker.Options{
		Shared: d.queues.shared, Store: d.store, Queue: q, Lease: d.lease, Policy: policy, Handler: d.handler(spec),
		Scheduled: mover.Expect, Agenda: mover.ExpectAgenda, Forward: mover.Forward, Observer: ranked{d.metrics.Queue(name), rankings}, Log: log, Abort: d.abort, Quit: d.quit,
	})
	if err != nil {
		mover.Close()
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	s, draining := &served{worker: w, handler: spec, stop: stop, done: make(chan struct{})}, d.queues.served[name]
	d.queues.served[name] = s

	d.queues.running.Go(func() {
		// These outlast the worker, so that the jobs that drain are counted and passed on.
		defer mover.Close()
		defer rankings.Close()
		defer close(s.done)
		if draining != nil {
			<-draining.done // the two would share one processing list
		}
		w.Run(ctx)
		d.queues.mu.Lock()
		defer d.queues.mu.Unlock()
		if d.queues.served[name] == s && s.stop == nil {
			delete(d.queues.served, name)
			d.metrics.Forget(name)
		}
	})
	return nil
}

func (d *daemon) policy(name string, q config.Queue) worker.Policy {
	return worker.Policy{
		Queue: name, History: q.History,
		Concurrency: q.Slots(), MaxAttempts: q.MaxAttempts, Timeout: q.Timeout, Backoff: q.Backoff, Breaker: q.Breaker,
		Rate: q.Rate, RateName: q.RateName, MaxRunning: q.MaxRunning, PerKey: q.PerKey,
		LockTTL: q.LockTTL, CacheTTL: q.CacheTTL, StopTime: d.queueKillGrace(q) * 3 / 2,
	}
}

// queueKillGrace also fits within the queue's lock_ttl.
func (d *daemon) queueKillGrace(q config.Queue) time.Duration { return min(d.killGrace(), q.LockTTL/5) }
