package queue

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	replicaTimeout = 2 * time.Second
	// replicaMemory is how long a primary that had no replicas is taken to have none.
	replicaMemory = time.Second
)

// ErrUnreplicated means that jobs are in the queue, but a failover now would lose them.
var ErrUnreplicated = errors.New("stored on the primary only")

var errMarkerGone = errors.New("the primary changed before a replica had the push")

// replicas is how many replicas a push waits for.
type replicas struct {
	least int      // negative means one, where the primary has any
	alone sync.Map // a node → when it was seen to have none
}

// RequireReplicas sets how many replicas must have a job before Enqueue succeeds.
// A negative number means one, where the primary has any. Call it before any other use.
func (s *Store) RequireReplicas(n int) { s.replicas.least = n }

func (r *replicas) wanted(ctx context.Context, node *redis.Client) (int, error) {
	if r.least >= 0 {
		return r.least, nil
	}
	if seen, ok := r.alone.Load(node); ok && time.Since(seen.(time.Time)) < replicaMemory {
		return 0, nil
	}
	info := node.InfoMap(ctx, "replication")
	if Transient(info.Err()) {
		return 0, info.Err()
	}
	// A server that does not allow INFO counts as having none.
	if n, _ := strconv.Atoi(info.Item("Replication", "connected_slaves")); n > 0 {
		return 1, nil
	}
	r.alone.Store(node, time.Now())
	return 0, nil
}

// replicate waits until enough replicas have a push. WAIT counts only the writes
// of its own connection, so the push's marker is written again on that one:
// replication is in order, and a replica with the marker has the entries.
func (q *Queue) replicate(ctx context.Context, p *push) error {
	node, err := q.primary(ctx)
	if err != nil {
		return err
	}
	want, err := q.store.replicas.wanted(ctx, node)
	if err != nil || want == 0 {
		return err
	}
	pipe := node.Pipeline()
	marked := pipe.PExpire(ctx, q.companion("sent:"+p.token), p.ttl)
	answered := pipe.Do(ctx, "wait", want, replicaTimeout.Milliseconds())
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	if !marked.Val() {
		return errMarkerGone
	}
	if got, _ := answered.Int(); got < want {
		return fmt.Errorf("%w: %d of %d replicas answered within %s, so a failover now could lose it; check the replicas, or lower min_replicas",
			ErrUnreplicated, got, want, replicaTimeout)
	}
	return nil
}

// replicateCrossing is for a push from another slot, which its source is about to
// let go of. On Cluster this shard could still lose it in a failover. A replica that
// stays silent delays the move, but does not stop it.
func (q *Queue) replicateCrossing(ctx context.Context, p *push) error {
	if !q.store.names.cluster {
		return nil
	}
	if err := q.replicate(ctx, p); !errors.Is(err, ErrUnreplicated) {
		return err
	}
	return nil
}

func (s *slot) primary(ctx context.Context) (*redis.Client, error) {
	if cluster, ok := s.store.client.(*redis.ClusterClient); ok {
		return cluster.MasterForKey(ctx, s.key)
	}
	return s.store.client.(*redis.Client), nil
}
