package scheduler

import (
	"context"
	"time"

	"go.uber.org/zap"

	"jobd/internal/cron"
	"jobd/internal/nap"
	"jobd/internal/queue"
)

const (
	cronRetry = 500 * time.Millisecond
	// maxNap bounds a wait, since the host's timers and Redis's clock drift apart.
	// Waking costs no call: heartbeats keep the reading of that clock fresh.
	maxNap = 5 * time.Second
)

// Cron enqueues the ticks of one entry. Every instance that has the entry offers
// each tick, and Redis takes the first offer, so no leader is involved.
type Cron struct {
	Entry *cron.Entry
	Queue *queue.Queue
	Log   *zap.Logger

	announced bool
	through   time.Time // ticks up to here are dealt with
}

// Run enqueues ticks until ctx ends.
func (c *Cron) Run(ctx context.Context) error {
	for logged := false; ctx.Err() == nil; {
		wait, err := c.pass(ctx)
		if err == nil {
			logged = false
		} else if !logged && ctx.Err() == nil && !queue.Transient(err) {
			logged = true
			c.Log.Error("cannot enqueue a cron job; will keep trying", zap.Error(err))
		}
		nap.For(ctx, wait)
	}
	return nil
}

// pass makes the call that is due, if any, and returns how long to wait for the next pass.
func (c *Cron) pass(ctx context.Context) (time.Duration, error) {
	if !c.announced {
		t, err := c.Queue.AnnounceCron(ctx, c.Entry)
		if err != nil {
			return cronRetry, err
		}
		c.announced, c.through = true, t.Through
	}
	if tick := c.Entry.Schedule.Latest(c.through, c.Queue.Now()); !tick.IsZero() {
		t, err := c.Queue.Tick(ctx, c.Entry, tick)
		if err != nil {
			return cronRetry, err
		}
		if t.Through.After(c.through) { // it is not if Redis has lost the record
			c.through = t.Through
		}
		if t.Skipped {
			c.Log.Warn("skipped a cron tick: an earlier job is unfinished, or within its unique_for", zap.Time("tick", tick))
		} else if t.Enqueued {
			c.Log.Debug("enqueued a cron job", zap.Time("tick", tick))
		}
	}
	next := c.Entry.Schedule.Next(c.through)
	if next.IsZero() {
		return maxNap, nil
	}
	return min(next.Sub(c.Queue.Now()), maxNap), nil
}
