package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"jobd/internal/fleet"
)

// The states of an instance.
const (
	InstanceLive     = "live"
	InstanceDraining = "draining"
	InstanceSilent   = "silent"
	InstanceLapsed   = "lapsed"
)

// InstanceWorkers is an instance's handlers, and how their slots are used.
type InstanceWorkers struct {
	Name      string    `json:"name"`
	State     string    `json:"state"`
	Leader    bool      `json:"leader"`
	Version   string    `json:"version"`
	StartedAt time.Time `json:"started_at"`
	// Pools is empty for an instance that is too old to report them.
	Pools []*Pool `json:"pools"`
}

// Pool is one handler of an instance. A queue that names no pool has one to itself, with no name.
type Pool struct {
	Name    string `json:"name"`
	Handler string `json:"handler"`
	Slots   int    `json:"slots"`
	InUse   int    `json:"in_use"`
	// Workers counts the worker processes that are ready, local or remote.
	Workers int `json:"workers"`
	// Error says why the handler cannot be reached or started.
	Error  string      `json:"error,omitempty"`
	Queues []PoolShare `json:"queues"`
}

// PoolShare is a queue's part in a pool.
type PoolShare struct {
	Name string `json:"name"`
	// Weight is 0 outside a named pool.
	Weight int `json:"weight"`
	// Slots is the most that the queue may have.
	Slots             int     `json:"slots"`
	InUse             int     `json:"in_use"`
	LongestRunSeconds float64 `json:"longest_run_seconds,omitempty"`
	// Breaker is the handler's last answer while that keeps the queue's breaker open.
	Breaker   string `json:"breaker,omitempty"`
	Isolating bool   `json:"isolating,omitempty"`
	Draining  bool   `json:"draining,omitempty"`
}

// State is live, draining, silent or lapsed.
func (i Instance) State(now time.Time) string {
	active := func(queue string) bool { return !i.Services[queue].Draining }
	switch {
	case i.Lapsed:
		return InstanceLapsed
	case i.Silence(now) > 0:
		return InstanceSilent
	case len(i.Queues) > 0 && !slices.ContainsFunc(i.Queues, active):
		return InstanceDraining
	}
	return InstanceLive
}

// Workers describes each instance. The slots in use are read from Redis, and the rest is what the instances report.
func (f Fleet) Workers(ctx context.Context) ([]InstanceWorkers, error) {
	r, err := newStatusReader(ctx, f.Store, nil)
	if err != nil {
		return nil, err
	}
	leader, err := f.leader(ctx)
	if err != nil {
		return nil, err
	}
	all := []InstanceWorkers{}
	for _, in := range r.unrevoked() {
		pools, err := r.poolsOf(ctx, in.Instance)
		if err != nil {
			return nil, err
		}
		all = append(all, InstanceWorkers{in.Name, in.State(f.Store.Now()), in.Name == leader, in.Version, in.StartedAt, pools})
	}
	return all, nil
}

// poolsOf gives the handlers that are down first, and then the named pools.
func (r *statusReader) poolsOf(ctx context.Context, in fleet.Instance) ([]*Pool, error) {
	pools, named := []*Pool{}, map[string]*Pool{}
	counted, err := r.countAll(ctx, in.Queues)
	if err != nil {
		return nil, err
	}
	for _, status := range counted {
		queue := status.Name
		s, reports := in.Services[queue]
		if !reports {
			continue
		}
		p := named[s.Pool]
		if p == nil || s.Pool == "" {
			p = &Pool{Name: s.Pool, Handler: s.Handler, Slots: s.HandlerSlots(), Workers: s.Workers}
			pools, named[s.Pool] = append(pools, p), p
		}
		p.InUse, p.Error = p.InUse+status.Claims[in.Name], cmp.Or(p.Error, s.HandlerError)
		p.Queues = append(p.Queues, PoolShare{
			Name: queue, Weight: s.Weight, Slots: s.UsableSlots(), InUse: status.Claims[in.Name],
			LongestRunSeconds: oldestRun(r.db.Now(), []server{{Service: s}}).Seconds(), Breaker: s.Breaker, Isolating: s.Isolating, Draining: s.Draining,
		})
	}
	rank := func(p *Pool) int { return slices.Index([]bool{p.Error != "", p.Name != "", true}, true) }
	slices.SortStableFunc(pools, func(a, b *Pool) int { return rank(a) - rank(b) })
	return pools, nil
}
