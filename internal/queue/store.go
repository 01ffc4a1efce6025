// Package queue keeps jobs in Redis: it owns the keys and every move between them.
//
// Any call may reach Redis twice, late or not at all, and its reply may be lost.
// Each move is built to be safe under all of these.
package queue

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/redisconn"
)

// layoutVersion is the version of the keys and entries that this release writes.
const layoutVersion = 1

// ErrNewerLayout means that a later release has stored data that this one could damage.
var ErrNewerLayout = errors.New("the data in Redis is from a newer jobd")

// The most connections that a store opens to one Redis node for its work and for requests.
// The lease and WAIT have one more each. So no use can keep another waiting.
const (
	workConnections    = 6
	requestConnections = 4
)

// Store is jobd's data under one prefix in one Redis.
type Store struct {
	*storeState
	client redis.UniversalClient
	shared *slot
}

// storeState is what a store has in common with its ForRequests.
type storeState struct {
	target   *redisconn.Target
	names    names
	clock    clock
	replicas replicas
	pushIDs  pushIDs

	source string // of events
	bells  bells

	work, requests *Store
	leaseClient    redis.UniversalClient
	queues         sync.Map // name → *Queue of work
}

// Open returns a store without contacting Redis.
func Open(target *redisconn.Target, prefix string) *Store {
	state := &storeState{
		target: target, names: names{prefix, target.Cluster()}, source: ProcessName(), leaseClient: target.Serial(),
		replicas: replicas{client: target.Serial(), next: map[*redis.Client][]*confirmation{}},
	}
	state.work, state.requests = state.withPool(workConnections), state.withPool(requestConnections)
	return state.work
}

func (state *storeState) withPool(size int) *Store {
	s := &Store{storeState: state, client: state.target.Pool(size)}
	s.shared = s.slot(s.names.shared())
	return s
}

// ForRequests is the same store on other connections. It is for work that outsiders ask
// for, such as the API and the metrics, so that no amount of it holds up a job.
func (s *Store) ForRequests() *Store { return s.requests }

// Close ends the store's connections, those of ForRequests included.
func (s *Store) Close() error {
	return errors.Join(s.work.client.Close(), s.requests.client.Close(), s.leaseClient.Close(), s.replicas.client.Close())
}

// Client is the store's connection pool.
func (s *Store) Client() redis.UniversalClient { return s.client }

// Prefix is what goes before every key and channel.
func (s *Store) Prefix() string { return s.names.prefix }

// Now is the time by Redis's clock, once Check or a heartbeat has read it.
func (s *Store) Now() time.Time { return s.clock.now() }

// Check reads Redis's clock and makes sure that this release knows the stored layout.
func (s *Store) Check(ctx context.Context) error {
	now, err := s.client.Time(ctx).Result()
	if err != nil {
		return err
	}
	s.clock.observe(now)
	stored, err := s.client.Get(ctx, s.names.version()).Result()
	if errors.Is(err, redis.Nil) {
		return nil
	}
	if err != nil {
		return err
	}
	if version, err := strconv.Atoi(stored); err != nil || version > layoutVersion {
		return fmt.Errorf("%w: %s is %q and this release knows %d; upgrade jobd, or use another prefix",
			ErrNewerLayout, s.names.version(), stored, layoutVersion)
	}
	return nil
}

// Adopt stores the layout's version if there is none, and then does as Check.
func (s *Store) Adopt(ctx context.Context) error {
	if err := s.force(ctx, s.names.version(), "SETNX", layoutVersion); err != nil {
		return err
	}
	return s.Check(ctx)
}

// Queue is one named queue.
type Queue struct {
	*slot
	name     string
	arrivals *arrivals
}

// Queue returns the queue of that name, which must pass job.CheckQueueName.
func (s *Store) Queue(name string) *Queue {
	found, ok := s.queues.Load(name)
	if !ok {
		return &Queue{slot: s.slot(s.names.queue(name)), name: name, arrivals: &arrivals{}}
	}
	served := found.(*Queue)
	if served.store == s {
		return served
	}
	return &Queue{slot: &slot{store: s, key: served.key, keys: served.keys, clock: served.clock}, name: name, arrivals: served.arrivals}
}

// Serve is Queue for a queue that is used for long: every later call shares
// what it has learned of its node's clock and of its backlog.
func (s *Store) Serve(name string) *Queue {
	s.queues.LoadOrStore(name, s.work.Queue(name))
	return s.Queue(name)
}

// Name is the queue's name, without prefix.
func (q *Queue) Name() string { return q.name }

// slot is a key and its companions, which one script can change together.
type slot struct {
	store *Store
	key   string
	keys  []string
	clock *clock
}

func (s *Store) slot(key string) *slot {
	c := &s.clock
	if s.names.cluster {
		c = &clock{fallback: c, report: c.report}
	}
	return &slot{store: s, key: key, keys: s.names.scriptKeys(key), clock: c}
}

// Now is the time by the clock of the Redis that holds these keys.
func (s *slot) Now() time.Time { return s.clock.now() }

func (s *slot) companion(part string) string { return s.store.names.companion(s.key, part) }
