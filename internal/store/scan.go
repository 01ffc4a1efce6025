package store

import (
	"context"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// ScanCount is how many keys one SCAN looks at.
const ScanCount = 1000

// ScanLists calls visit, one call at a time, for each list whose name matches the pattern.
func (s *Store) ScanLists(ctx context.Context, pattern string, visit func(key string)) error {
	var mu sync.Mutex
	return s.EachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		keys := node.ScanType(ctx, 0, pattern, ScanCount, "list").Iterator()
		for key := range keys.Vals(ctx) {
			mu.Lock()
			visit(key)
			mu.Unlock()
		}
		return keys.Err()
	})
}

// EachPrimary calls f for the primary, or at once for each primary of a Cluster.
func (s *Store) EachPrimary(ctx context.Context, f func(context.Context, *redis.Client) error) error {
	if cluster, ok := s.client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, f)
	}
	return f(ctx, s.client.(*redis.Client))
}

var globQuoter = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// QuoteGlob escapes text so that a pattern matches it literally.
func QuoteGlob(text string) string { return globQuoter.Replace(text) }
