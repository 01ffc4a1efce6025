package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"jobd/internal/fleet"
	"jobd/internal/sleep"
)

// leaseGuard keeps jobs from outlasting the lease. A job's share of a max_running ends with
// the lease, so such a job has to be stopped before that can lapse.
type leaseGuard struct {
	lease    *fleet.Lease
	executor *executor
	// margin is the time that stopping a job takes, or 0 if the queue has no max_running.
	margin atomic.Int64

	keysLimited bool
	stop        context.CancelFunc // nil until a policy needs the guard
	running     sync.WaitGroup
}

func (g *leaseGuard) applyPolicy(p *Policy) {
	if g.keysLimited = p.PerKey.HasSlots(); p.MaxRunning == 0 && !g.keysLimited {
		g.margin.Store(0)
		return
	}
	g.margin.Store(int64(p.StopTime))
	if g.stop == nil {
		var ctx context.Context
		ctx, g.stop = context.WithCancel(g.lease.Context())
		g.running.Go(func() { g.run(ctx) })
	}
}

// holds reports whether the lease is sure to last long enough for a job to start under it.
func (g *leaseGuard) holds() bool { return g.spare() > 0 }

func (g *leaseGuard) spare() time.Duration { return g.lease.Left() - time.Duration(g.margin.Load()) }

func (g *leaseGuard) run(ctx context.Context) {
	for {
		wait := g.spare()
		if wait <= 0 {
			g.executor.stopIf(withdrawn, func(a *attempt) bool { return a.limited })
			wait = 50 * time.Millisecond
		}
		if !sleep.For(ctx, wait) {
			return
		}
	}
}

func (g *leaseGuard) close() {
	if g.stop != nil {
		g.stop()
		g.running.Wait()
	}
}
