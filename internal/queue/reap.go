package queue

import (
	"context"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Reap fences an owner and hands its entries back to the queue. It returns how many.
func (q *Queue) Reap(ctx context.Context, owner string) (int, error) {
	total := 0
	for {
		r, err := q.call(ctx, reapScript, owner)
		if err != nil {
			return total, err
		}
		total += r.int(0)
		if r.int(1) == 0 {
			return total, nil
		}
	}
}

// Owners lists the instances that have joined the queue and are not fenced.
func (q *Queue) Owners(ctx context.Context) ([]string, error) {
	fields, err := q.store.client.HKeys(ctx, q.companion("state")).Result()
	var owners []string
	for _, field := range fields {
		if owner, ok := strings.CutPrefix(field, "owner:"); ok {
			owners = append(owners, owner)
		}
	}
	return owners, err
}

// ProcessingLists finds every processing list, registered or not, and returns their owners by queue.
func (s *Store) ProcessingLists(ctx context.Context) (map[string][]string, error) {
	owners := map[string][]string{}
	err := s.ScanLists(ctx, s.names.processingPattern(), func(key string) {
		if queue, owner, ok := s.names.splitProcessing(key); ok {
			owners[queue] = append(owners[queue], owner)
		}
	})
	return owners, err
}

// ScanLists calls visit, one call at a time, for each list whose name matches the pattern.
func (s *Store) ScanLists(ctx context.Context, pattern string, visit func(key string)) error {
	var mu sync.Mutex
	return s.EachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		keys := node.ScanType(ctx, 0, pattern, MaxBatch, "list").Iterator()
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
