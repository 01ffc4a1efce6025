// Package store is jobd's access to Redis: its connections, the names of its keys, and its clock.
package store

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/lazyregexp"
	"jobd/internal/store/redisconn"
)

// Store is jobd's data under one prefix in one Redis.
type Store struct {
	*storeState
	client redis.UniversalClient
	shared *KeyGroup

	throttle throttle
}

// storeState is what a store has in common with its ForRequests.
type storeState struct {
	target   *redisconn.Target
	names    names
	clock    clock
	replicas replicas
	writeIDs writeIDs

	source     string
	subscriber subscriber
	audience   audience

	work, requests *Store
	leaseClient    redis.UniversalClient
	renewalClient  redis.UniversalClient
	retained       sync.Map // key → *clock
	attached       sync.Map
	onClientLimit  func()
}

// Open returns a store without contacting Redis.
func Open(target *redisconn.Target, prefix string) *Store {
	state := &storeState{
		target: target, names: names{prefix, target.Cluster()}, source: ProcessName(), onClientLimit: func() {},
		replicas: replicas{client: target.Serial(), next: map[*redis.Client][]*confirmation{}},
		audience: audience{busyAt: map[string]time.Time{}},
	}
	state.leaseClient = state.watch(target.Serial(), 0)
	state.renewalClient = state.pool(renewalConnections, idleLimit)
	state.watch(state.replicas.client, 0)
	state.work, state.requests = state.withPool(workConnections), state.withPool(requestConnections)
	return state.work
}

func (state *storeState) withPool(size int) *Store {
	s := &Store{storeState: state, client: state.pool(size, idleLimit)}
	s.client.AddHook(pipelinerKey{s}) // It comes first, so that a command which waits for a pipeline has no slot.
	s.client.AddHook(&s.throttle)
	s.shared = s.Group(s.names.shared())
	return s
}

// ForRequests is the same store on other connections. It is for work that outsiders ask
// for, such as the API and the metrics, so that no amount of it holds up a job.
func (s *Store) ForRequests() *Store { return s.requests }

// Attached returns the one value that a higher package keeps with this store under a key of its own type.
func (s *Store) Attached(key any, create func() any) any {
	value, known := s.attached.Load(key)
	if !known {
		value, _ = s.attached.LoadOrStore(key, create())
	}
	return value
}

// Close ends the store's connections, those of ForRequests included.
func (s *Store) Close() error {
	defer s.audience.wait()
	return errors.Join(s.work.client.Close(), s.requests.client.Close(), s.leaseClient.Close(), s.renewalClient.Close(), s.replicas.client.Close())
}

// Client is the store's connection pool.
func (s *Store) Client() redis.UniversalClient { return s.client }

// LeaseClient is the connection that only heartbeats use.
func (s *Store) LeaseClient() redis.UniversalClient { return s.leaseClient }

// RenewalClient is the pool that only renews the locks of running jobs.
func (s *Store) RenewalClient() redis.UniversalClient { return s.renewalClient }

// Dedicated returns a new client for one caller that blocks, which the caller closes.
func (s *Store) Dedicated() redis.UniversalClient {
	return s.watch(s.target.WithIdleLimit(idleLimit).Single(), idleLimit+closeDelay)
}

// Cluster reports whether Redis is a Cluster, or is treated as one because of UseClusterKeys.
func (s *Store) Cluster() bool { return s.names.cluster }

// Source is how events name this process.
func (s *Store) Source() string { return s.source }

// Prefix is what goes before every key and channel.
func (s *Store) Prefix() string { return s.names.prefix }

// Now is the time by Redis's clock, once Check or a heartbeat has read it.
func (s *Store) Now() time.Time { return s.clock.now() }

var unfit = lazyregexp.New(`[^A-Za-z0-9_.-]`)

// ProcessName is this process's host and id, in characters that need no escaping
// in a key or an event. It is the source of what the process does outside a lease.
func ProcessName() string {
	host, _ := os.Hostname() // only a label
	return unfit().ReplaceAllString(host, "_") + "-" + strconv.Itoa(os.Getpid())
}
