package daemon

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"jobd/internal/config"
	"jobd/internal/queue"
	"jobd/internal/trigger"
)

// triggers is the triggers in force, each with a function that stops it and waits.
type triggers map[config.Trigger]func()

// applyTriggers runs the configuration's triggers, until ctx ends. One that is
// unchanged goes on, since a channel would lose messages while it started anew.
func (d *daemon) applyTriggers(ctx context.Context, c *config.Config) {
	// One whose settings have changed stops first, since it has the same metrics as its successor.
	for t, stop := range d.triggers {
		if !slices.Contains(c.Triggers, t) {
			stop()
		}
	}
	kept := triggers{}
	for _, t := range c.Triggers {
		if kept[t] = d.triggers[t]; kept[t] == nil {
			kept[t] = d.startTrigger(ctx, t)
		}
	}
	d.triggers = kept
}

func (d *daemon) startTrigger(ctx context.Context, t config.Trigger) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	series, done := d.metrics.Trigger(t.Kind(), t.Source, t.Queue), make(chan struct{})
	running := &trigger.Trigger{
		Store: d.store, Queue: queue.Serve(d.store, t.Queue), Source: t.Source, Stream: t.Stream, FromNow: t.FromNow, Lease: d.Config.Lease,
		Observer: series, Log: d.Log.With(zap.String(t.Kind(), t.Source), zap.String("queue", t.Queue)),
	}
	d.queues.running.Go(func() {
		defer close(done)
		running.Run(ctx)
	})
	return func() {
		cancel()
		<-done
		series.Forget()
	}
}
