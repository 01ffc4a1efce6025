package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/lazyregexp"
)

const (
	replicaTimeout = 2 * time.Second
	// replicaMemory is how long jobd goes by what a primary last said about its replicas.
	replicaMemory = time.Second
	// refusalMemory is how long jobd does without WAIT after Redis has refused it.
	refusalMemory = time.Minute
)

// ErrUnreplicated means that jobs are in the queue, but a failover now would lose them.
var ErrUnreplicated = errors.New("stored on the primary only")

var errMarkerGone = errors.New("the primary changed before a replica had the push")

// replicas confirms that writes have reached replicas. WAIT blocks its connection, so each
// primary has one connection for it, and the writes that come during one WAIT share the next.
type replicas struct {
	client redis.UniversalClient
	least  int      // negative means one, where the primary has any
	counts sync.Map // a node → its replicaCount

	refusedAt atomic.Pointer[time.Time] // when WAIT was last refused
	onRefusal func(error)

	mu sync.Mutex
	// next has an element for each node with a WAIT under way: those who need another.
	next map[*redis.Client][]*confirmation
}

type replicaCount struct {
	connected int
	at        time.Time
}

// confirmation is a write that waits for replicas.
type confirmation struct {
	WriteID
	marker string
	ttl    time.Duration
	done   chan error
}

// RequireReplicas sets how many replicas must have a job before Enqueue succeeds.
// A negative number means one, where the primary has any. Call it before any other use.
func (s *Store) RequireReplicas(n int) { s.replicas.least = n }

// OnWaitRefused has report called with the first refusal of WAIT. Call it before any other use.
func (s *Store) OnWaitRefused(report func(error)) { s.replicas.onRefusal = report }

// AwaitReplicas waits until enough replicas have a write, whose marker is to last for ttl.
// If Redis refuses WAIT, that is an error only where RequireReplicas has named a number.
func (g *KeyGroup) AwaitReplicas(ctx context.Context, id WriteID, ttl time.Duration) error {
	r := &g.store.replicas
	if needed, err := g.needsReplicas(ctx); err != nil || !needed {
		return err
	}
	node, err := primaryOf(ctx, r.client, g.key)
	if err != nil {
		return err
	}
	c := &confirmation{id, g.Companion("sent:" + id.Token), ttl, make(chan error, 1)}
	r.join(node, c)
	select {
	case err := <-c.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g *KeyGroup) needsReplicas(ctx context.Context) (bool, error) {
	r := &g.store.replicas
	if r.least >= 0 {
		return r.least > 0, nil
	}
	if at := r.refusedAt.Load(); at != nil && time.Since(*at) < refusalMemory {
		return false, nil
	}
	node, err := g.Primary(ctx)
	if err != nil {
		return false, err
	}
	if known, ok := r.counts.Load(node); ok && time.Since(known.(replicaCount).at) < replicaMemory {
		return known.(replicaCount).connected > 0, nil
	}
	info := node.InfoMap(ctx, "replication")
	if info.Err() != nil && !Refused(info.Err()) {
		return false, info.Err()
	}
	return r.count(node, info) > 0, nil
}

// count notes how many replicas a node has. A server that does not allow INFO counts as having none.
func (r *replicas) count(node *redis.Client, info *redis.InfoCmd) int {
	connected, _ := strconv.Atoi(info.Item("Replication", "connected_slaves"))
	r.counts.Store(node, replicaCount{connected, time.Now()})
	return connected
}

// join adds a confirmation to the node's next WAIT.
func (r *replicas) join(node *redis.Client, c *confirmation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	group, underWay := r.next[node]
	r.next[node] = append(group, c)
	if underWay {
		return
	}
	go func() { // It ends when nobody waits, and closing the store fails its calls.
		for group := r.takeNext(node); group != nil; group = r.takeNext(node) {
			r.confirm(node, group)
		}
	}()
}

func (r *replicas) takeNext(node *redis.Client) []*confirmation {
	r.mu.Lock()
	defer r.mu.Unlock()
	group := r.next[node]
	if r.next[node] = nil; group == nil {
		delete(r.next, node)
	}
	return group
}

// confirm answers a group with one WAIT. That counts only the writes of its own connection,
// so each marker is written again on this one: replication is in order, and a replica that
// has the marker has the jobs.
func (r *replicas) confirm(node *redis.Client, group []*confirmation) {
	ctx, pipe, want := context.Background(), node.Pipeline(), max(r.least, 1)
	markers, renewals := make([]*redis.StringCmd, len(group)), make([]*redis.BoolCmd, len(group))
	for i, c := range group {
		markers[i], renewals[i] = pipe.Get(ctx, c.marker), pipe.PExpire(ctx, c.marker, c.ttl)
	}
	wait := pipe.Do(ctx, "wait", want, replicaTimeout.Milliseconds())
	_, _ = pipe.Exec(ctx) // Each command has its own error.

	for i, c := range group {
		switch {
		case renewals[i].Err() != nil:
			c.done <- renewals[i].Err()
		case !renewals[i].Val() || markers[i].Err() != nil || !c.provedBy(markers[i].Val()):
			c.done <- errMarkerGone
		default:
			c.done <- r.waitError(wait, want)
		}
	}
}

// withheld matches the ways in which servers say that they do not offer a command.
var withheld = lazyregexp.New(`(?i)\b(NOPERM|unknown|unsupported|invalid|disabled|blocked|denied|forbidden|not (supported|allowed|available|permitted|implemented))\b`)

func (r *replicas) waitError(wait *redis.Cmd, want int) error {
	got, err := wait.Int()
	if Refused(err) && !withheld().MatchString(err.Error()) { // A node that has just been demoted answers so.
		return fmt.Errorf("%w, as far as jobd can tell: WAIT has failed (%s)", ErrUnreplicated, err.Error())
	}
	if Refused(err) {
		if first := r.refusedAt.Swap(new(time.Now())) == nil; first && r.onRefusal != nil {
			r.onRefusal(err)
		}
		if r.least < 0 {
			return nil
		}
		return fmt.Errorf("%w, as far as jobd can tell: min_replicas is %d, which cannot be honoured because Redis refuses WAIT (%s); "+
			"allow WAIT, or set min_replicas to 0", ErrUnreplicated, r.least, err.Error())
	}
	if err == nil && got < want {
		return fmt.Errorf("%w: %d of %d replicas answered within %s, so a failover now could lose it; check the replicas, or lower min_replicas",
			ErrUnreplicated, got, want, replicaTimeout)
	}
	return err
}
