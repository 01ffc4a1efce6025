package scheduler

import (
	"context"
	"time"

	"go.uber.org/zap"

	"jobd/internal/queue"
)

// Relay empties an outbox whenever this instance has added to it. What a dead
// instance left there is the reaper's.
type Relay struct {
	outbox queue.Outbox
	log    *zap.Logger
	filled chan struct{}
}

// NewRelay returns the relay of an outbox.
func NewRelay(outbox queue.Outbox, log *zap.Logger) *Relay {
	return &Relay{outbox, log, make(chan struct{}, 1)}
}

// Wake says that the outbox has a new batch.
func (r *Relay) Wake() {
	select {
	case r.filled <- struct{}{}:
	default:
	}
}

// Run delivers batches until ctx ends, and then those that came last.
func (r *Relay) Run(ctx context.Context) {
	var failure error
	for ctx.Err() == nil {
		err := r.outbox.Relay(ctx)
		if err != nil && failure == nil && ctx.Err() == nil && !queue.Transient(err) {
			r.log.Error("cannot pass jobs on to their queue; will keep trying", zap.Error(err))
		}
		var again <-chan time.Time
		if failure = err; err != nil {
			again = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
		case <-r.filled:
		case <-again:
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = r.outbox.Relay(last) // otherwise the reaper does
}
