package redistest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const slots = 16384

// Cluster is a Redis Cluster of primaries and their replicas.
type Cluster struct {
	URL     string                // redis+cluster://host:port?addr=…, with every node
	Client  redis.UniversalClient // a *redis.ClusterClient, closed when the test ends
	Servers []*Server             // the first primaries, then the replicas

	t         TB
	primaries int
	ids       map[*Server]string
}

// StartCluster runs a Cluster of three primaries, with that many replicas for each, until the
// test ends. A primary that is away for two seconds is replaced by a replica, and
// rejoins once it is restarted. args are flags for every node.
func StartCluster(t TB, replicas int, args ...string) *Cluster {
	t.Helper()
	return startCluster(t, 3, replicas, args)
}

// StartShards is StartCluster for any number of primaries, without replicas.
func StartShards(t TB, primaries int, args ...string) *Cluster {
	t.Helper()
	return startCluster(t, primaries, 0, args)
}

func startCluster(t TB, primaries, replicas int, args []string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, primaries: primaries, ids: map[*Server]string{}}
	var addrs []string
	for i := range primaries * (1 + replicas) {
		s := Start(t, slices.Concat(quickReplication, []string{
			"--cluster-enabled", "yes", "--cluster-node-timeout", "2000",
			"--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no",
		}, args)...)
		c.Servers, addrs = append(c.Servers, s), append(addrs, s.Addr)
		c.ids[s], _ = s.do("CLUSTER", "MYID").Text()
		s.do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		if i < primaries {
			add := []any{"CLUSTER", "ADDSLOTS"}
			for slot := i * slots / primaries; slot < (i+1)*slots/primaries; slot++ {
				add = append(add, slot)
			}
			s.do(add...)
		}
		// Meeting every node is quicker than gossip.
		for _, earlier := range c.Servers[:i] {
			s.do("CLUSTER", "MEET", host, earlier.port())
		}
	}
	for i, replica := range c.Servers[primaries:] {
		primary := c.Servers[i%primaries]
		replica.await("replicate", func() error { return replica.says("OK", "CLUSTER", "REPLICATE", c.ids[primary]) })
	}
	c.Settle()

	c.URL = "redis+cluster://" + addrs[0]
	if len(addrs) > 1 {
		c.URL += "?addr=" + strings.Join(addrs[1:], "&addr=")
	}
	c.Client = redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: addrs, ReadTimeout: patience, ClusterStateReloadInterval: time.Second,
	})
	t.Cleanup(func() { _ = c.Client.Close() })
	return c
}

// Settle waits until every node finds the Cluster whole and every replica has
// synchronised. All of them have to be running.
func (c *Cluster) Settle() {
	c.t.Helper()
	for _, s := range c.Servers {
		s.await("join the Cluster", func() error {
			if s.says("role:master", "INFO", "replication") != nil {
				if !slices.ContainsFunc(c.Servers, func(primary *Server) bool { return s.follows(primary) == nil }) {
					return errors.New("it has not synchronised")
				}
			}
			nodes, err := s.Client.ClusterNodes(context.Background()).Result()
			if strings.Count(nodes, "master ") != c.primaries || strings.Count(nodes, "slave ") != len(c.Servers)-c.primaries {
				return errors.Join(err, fmt.Errorf("it knows these nodes:\n%s", nodes))
			}
			return s.says("cluster_state:ok", "CLUSTER", "INFO")
		})
	}
}

// PrimaryFor is the server that holds key, by the word of the first node that runs.
// That is still a killed one until its replica has been promoted.
func (c *Cluster) PrimaryFor(key string) *Server {
	c.t.Helper()
	for _, s := range c.running() {
		slot := c.slot(key)
		ranges, _ := s.Client.ClusterSlots(context.Background()).Result() //nolint:staticcheck // Redis 6.2 has no CLUSTER SHARDS
		for _, r := range ranges {
			for _, owner := range c.Servers {
				if r.Start <= slot && slot <= r.End && r.Nodes[0].ID == c.ids[owner] {
					return owner
				}
			}
		}
	}
	c.t.Fatalf("redistest: no node knows where %q belongs", key)
	return nil
}

// ReplicaOf is a running replica of primary.
func (c *Cluster) ReplicaOf(primary *Server) *Server {
	c.t.Helper()
	for _, s := range c.running() {
		if s.follows(primary) == nil {
			return s
		}
	}
	c.t.Fatalf("redistest: %s has no replica", primary.Addr)
	return nil
}

// Failover has a replica take over from key's primary in good order, which loses
// no write, and waits until it has. Every node has to be running.
func (c *Cluster) Failover(key string) {
	c.t.Helper()
	c.Settle()
	old := c.PrimaryFor(key)
	next := c.ReplicaOf(old)
	var asked time.Time
	next.await("take over", func() error {
		// Redis gives a manual failover up after five seconds.
		if time.Since(asked) > 6*time.Second {
			asked = time.Now()
			_ = next.Client.ClusterFailover(context.Background()).Err()
		}
		if c.PrimaryFor(key) != next {
			return errors.New("the primary is unchanged")
		}
		return old.says("role:slave", "INFO", "replication")
	})
}

// MigrateSlot moves key's slot to another primary. It moves one key at a time and
// pauses after each, so that clients meet a slot that is split between two nodes. After the
// first twenty its steps grow, so that thousands of keys take only seconds.
// Every node has to be running.
func (c *Cluster) MigrateSlot(key string) {
	c.t.Helper()
	c.Settle()
	from, slot := c.PrimaryFor(key), c.slot(key)
	others := slices.DeleteFunc(slices.Clone(c.Servers), func(s *Server) bool {
		return s == from || s.says("role:master", "INFO", "replication") != nil
	})
	to := others[0]
	to.do("CLUSTER", "SETSLOT", slot, "IMPORTING", c.ids[from])
	from.do("CLUSTER", "SETSLOT", slot, "MIGRATING", c.ids[to])
	for step := 0; ; step++ {
		keys, _ := from.do("CLUSTER", "GETKEYSINSLOT", slot, max(1, 5*(step-20))).Slice()
		if len(keys) == 0 {
			break
		}
		from.do(append([]any{"MIGRATE", host, to.port(), "", 0, patience.Milliseconds(), "KEYS"}, keys...)...)
		time.Sleep(50 * time.Millisecond)
	}
	for _, s := range []*Server{to, from, others[1]} {
		s.do("CLUSTER", "SETSLOT", slot, "NODE", c.ids[to])
	}
}

func (c *Cluster) slot(key string) int {
	c.t.Helper()
	slot, _ := c.running()[0].do("CLUSTER", "KEYSLOT", key).Int()
	return slot
}

func (c *Cluster) running() []*Server {
	return slices.DeleteFunc(slices.Clone(c.Servers), func(s *Server) bool { return s.ping() != nil })
}
