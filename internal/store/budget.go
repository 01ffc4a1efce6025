package store

import (
	"context"
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// The most connections that a store opens to one Redis node for its work, for requests and for renewing locks.
// The lease and WAIT have one more each. So none of these uses waits for a connection that another has.
const (
	workConnections    = 6
	requestConnections = 4
	renewalConnections = 2
	// From this maxclients on, the pools have their full sizes.
	ampleClients = 100
)

// PoolSizes is how many connections a store uses, for its work and for requests, on a
// single server with that maxclients.
func PoolSizes(maxClients int) (work, requests int) {
	share := func(size int) int { return max(1, size*min(maxClients, ampleClients)/ampleClients) }
	return share(workConnections), share(requestConnections)
}

// FitClientLimit shrinks the pools if Redis allows few clients, so that a burst leaves room
// for producers and for other instances. A server that does not give its limit changes
// nothing. Nor does a Cluster, where calls to one silent node would hold up all the others.
func (s *Store) FitClientLimit(ctx context.Context) {
	client, single := s.work.client.(*redis.Client)
	if !single {
		return
	}
	limit, _ := strconv.Atoi(client.InfoMap(ctx, "clients").Item("Clients", "maxclients"))
	if limit > 0 && limit < ampleClients {
		work, requests := PoolSizes(limit)
		s.work.throttle.limit(work)
		s.requests.throttle.limit(requests)
	}
}

// throttle is a redis.Hook that bounds the calls under way, and so the connections of a
// pool, which go-redis cannot resize. It lets every call through until it has a limit.
type throttle struct{ slots atomic.Pointer[chan struct{}] }

// admitted marks the context of a call that has a slot, since a new connection's greeting passes the hooks too.
type admitted struct{}

func (t *throttle) limit(calls int) { t.slots.Store(new(make(chan struct{}, calls))) }

func throttled[C any](t *throttle, next func(context.Context, C) error, fail func(C, error)) func(context.Context, C) error {
	return func(ctx context.Context, call C) error {
		slots := t.slots.Load()
		if slots == nil || ctx.Value(admitted{}) != nil {
			return next(ctx, call)
		}
		select {
		case *slots <- struct{}{}:
			defer func() { <-*slots }()
			return next(context.WithValue(ctx, admitted{}, true), call)
		case <-ctx.Done():
			fail(call, ctx.Err())
			return ctx.Err()
		}
	}
}

func (*throttle) DialHook(next redis.DialHook) redis.DialHook { return next }

func (t *throttle) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return throttled(t, next, redis.Cmder.SetErr)
}

func (t *throttle) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return throttled(t, next, func(cmds []redis.Cmder, err error) {
		for _, cmd := range cmds {
			cmd.SetErr(err)
		}
	})
}
