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

// Store is jobd's data under one prefix in one Redis.
type Store struct {
	target   *redisconn.Target
	client   redis.UniversalClient
	names    names
	clock    clock
	replicas replicas

	source string // of events
	bells  bells

	shared *slot
	queues sync.Map // name → *Queue
}

// Open returns a store without contacting Redis.
func Open(target *redisconn.Target, prefix string) *Store {
	s := &Store{target: target, client: target.Client(), names: names{prefix, target.Cluster()}, source: ProcessName()}
	s.shared = s.slot(s.names.shared())
	return s
}

// Close ends the store's connections.
func (s *Store) Close() error { return s.client.Close() }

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

// force runs a bookkeeping write that a full Redis must not refuse.
func (s *Store) force(ctx context.Context, key string, command ...any) error {
	return forceScript.Run(ctx, s.client, s.names.scriptKeys(key), command...).Err()
}

// Queue is one named queue.
type Queue struct {
	*slot
	name     string
	arrivals arrivals
}

// Queue returns the queue of that name, which must pass job.CheckQueueName.
func (s *Store) Queue(name string) *Queue {
	if q, ok := s.queues.Load(name); ok {
		return q.(*Queue)
	}
	return &Queue{slot: s.slot(s.names.queue(name)), name: name}
}

// Serve is Queue for a queue that is used for long: every later call returns the
// same value, with what it has learned of its node's clock and of its backlog.
func (s *Store) Serve(name string) *Queue {
	q, _ := s.queues.LoadOrStore(name, s.Queue(name))
	return q.(*Queue)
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
		c = &clock{fallback: c}
	}
	return &slot{store: s, key: key, keys: s.names.scriptKeys(key), clock: c}
}

// Now is the time by the clock of the Redis that holds these keys.
func (s *slot) Now() time.Time { return s.clock.now() }

func (s *slot) companion(part string) string { return s.store.names.companion(s.key, part) }

func (s *slot) run(ctx context.Context, script *redis.Script, a ...any) *redis.Cmd {
	return script.Run(ctx, s.store.client, s.keys, a...)
}

// force is Store.force for one of the slot's companions.
func (s *slot) force(ctx context.Context, part string, command ...any) error {
	return forceScript.Run(ctx, s.store.client, []string{s.companion(part), s.keys[1]}, command...).Err()
}

// call runs a script that returns an array.
func (s *slot) call(ctx context.Context, script *redis.Script, a ...any) (reply, error) {
	return s.run(ctx, script, a...).Slice()
}
