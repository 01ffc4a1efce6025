package chaos

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
	"jobd/internal/store/redisconn"
)

// topology is a deployment of Redis, and the faults that only it can have.
type topology struct {
	url       string
	servers   []*redistest.Server
	client    redis.UniversalClient // for producers
	ownFaults []fault
	// newProxy returns a way to all the servers that can be broken.
	newProxy func(redistest.TB) *redistest.Proxy

	// The rest is for deployments in which each primary has one replica.
	primaryFor    func(key string) *redistest.Server
	failover      func(key string)
	migrate       func(key string)
	awaitReplicas func()
	// orderly means that a manual failover loses no write.
	orderly bool
}

func startTopology(t *testing.T, name string) *topology {
	var top *topology
	switch name {
	case "standalone":
		s := redistest.Start(t)
		top = &topology{url: s.URL, servers: []*redistest.Server{s}, ownFaults: []fault{restart}}
		top.newProxy = func(t redistest.TB) *redistest.Proxy { return redistest.NewProxy(t, s.Addr) }
	case "sentinel":
		s := redistest.StartSentinel(t)
		top = &topology{
			url: s.URL, servers: s.Servers, ownFaults: failovers, awaitReplicas: s.Settle, newProxy: s.NewProxy,
			primaryFor: func(string) *redistest.Server { return s.Primary() },
			failover:   func(string) { s.Failover() },
		}
	case "cluster":
		c := redistest.StartCluster(t, 1)
		top = &topology{
			url: c.URL, servers: c.Servers, ownFaults: append([]fault{migration}, failovers...), awaitReplicas: c.Settle,
			primaryFor: c.PrimaryFor, failover: c.Failover, migrate: c.MigrateSlot, orderly: true, newProxy: c.NewProxy,
		}
	default:
		t.Fatalf("unknown topology %q: use standalone, sentinel or cluster", name)
	}
	target, err := redisconn.Parse(top.url)
	require.NoError(t, err)
	top.client = target.Client()
	t.Cleanup(func() { _ = top.client.Close() })
	return top
}

// redisSettings is the part of a jobd's file that reaches Redis through a proxy. With it,
// an enqueue is accepted on the same terms on which a write is kept.
func (top *topology) redisSettings(proxy *redistest.Proxy) string {
	replicas := 0
	if top.primaryFor != nil {
		replicas = 1
	}
	return fmt.Sprintf("redis: %q\nmin_replicas: %d\n", proxy.URL, replicas)
}

// fate is what a producer knows about a write.
type fate uint8

const (
	// unknown writes were refused or got no answer.
	unknown fate = iota
	// unconfirmed writes were acknowledged by a primary whose replica did not answer.
	unconfirmed
	// kept writes are in the AOF of a standalone server, or on a primary and its only replica.
	kept
)

// write sends a command once, with a WAIT behind it on the same connection.
func (top *topology) write(key string, command ...any) fate {
	ctx, cancel := context.WithTimeout(context.Background(), lease)
	defer cancel()
	node := top.client
	cluster, isCluster := node.(*redis.ClusterClient)
	if isCluster {
		var err error
		if node, err = cluster.MasterForKey(ctx, key); err != nil {
			return unknown
		}
	}
	pipe := node.Pipeline()
	write := pipe.Do(ctx, command...)
	var wait *redis.Cmd
	if top.primaryFor != nil {
		wait = pipe.Do(ctx, "wait", 1, 100)
	}
	_, _ = pipe.Exec(ctx) // each command has its own error
	if write.Err() != nil || write.Val() == nil {
		if isCluster {
			cluster.ReloadState(ctx)
		}
		return unknown
	}
	if wait != nil && wait.Val() != int64(1) {
		return unconfirmed
	}
	return kept
}

func isPrimary(s *redistest.Server) bool {
	return strings.Contains(s.Client.Info(context.Background(), "replication").Val(), "role:master")
}
