package store

import (
	"context"

	"github.com/redis/go-redis/v9"

	"jobd/internal/store/script"
)

// KeyGroup is a key and its companions. They share a Cluster slot, so one script can change them together.
type KeyGroup struct {
	clock *clock
	store *Store
	key   string
	keys  []string
}

// Group returns the group of a key.
func (s *Store) Group(key string) *KeyGroup {
	g := &KeyGroup{store: s, key: key, keys: s.names.scriptKeys(key)}
	switch retained, ok := s.retained.Load(key); {
	case ok:
		g.clock = retained.(*clock)
	case s.names.cluster:
		g.clock = &clock{fallback: &s.clock, report: s.clock.report}
	default:
		g.clock = &s.clock
	}
	return g
}

// Retain has every later Group of this key share one clock.
func (s *Store) Retain(key string) { s.retained.LoadOrStore(key, s.Group(key).clock) }

// Shared is the group of scheduled:jobs, which all queues share.
func (s *Store) Shared() *KeyGroup { return s.shared }

// Store is the store that the group belongs to.
func (g *KeyGroup) Store() *Store { return g.store }

// Client is that store's connection pool.
func (g *KeyGroup) Client() redis.UniversalClient { return g.store.client }

// Key is the group's main key.
func (g *KeyGroup) Key() string { return g.key }

// Companion is the name of another key of the group.
func (g *KeyGroup) Companion(part string) string { return g.store.names.companion(g.key, part) }

// ScriptKeys is the KEYS that keygroup.lua expects: the main key, and a companion that never exists.
func (g *KeyGroup) ScriptKeys() []string { return g.keys }

// Run runs a script on the group's keys, and returns the reply's entries.
func (g *KeyGroup) Run(ctx context.Context, s *script.Script, args, result any) ([][]byte, error) {
	return s.Run(ctx, g.store.client, g.keys, args, result)
}

// Primary is the node that has the group's keys.
func (g *KeyGroup) Primary(ctx context.Context) (*redis.Client, error) {
	return primaryOf(ctx, g.store.client, g.key)
}

func primaryOf(ctx context.Context, client redis.UniversalClient, key string) (*redis.Client, error) {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, key)
	}
	return client.(*redis.Client), nil
}
