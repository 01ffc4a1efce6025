package queue_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/queue"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
)

// busyQueue is a queue on a Cluster of its own, whose channel belongs to another node than its keys do.
type busyQueue struct {
	fixture
	cluster *redistest.Cluster
	owner   *queue.Owner
}

func newBusyQueue(t *testing.T) busyQueue {
	t.Parallel()
	b := busyQueue{cluster: redistest.StartCluster(t, 1, "--cluster-node-timeout", "60000")}
	b.fixture = fixture{queuetest.Connect(t, b.cluster.URL)}
	for i := 0; b.home() == b.cluster.PrimaryFor(b.Q.EventChannel()); i++ {
		b.Q = queue.New(b.Store, fmt.Sprint("work", i))
	}
	b.owner = b.Join("a")
	return b
}

func (b busyQueue) home() *redistest.Server { return b.cluster.PrimaryFor(b.Q.Key()) }

// unheard claims so many events that the queue is busy however slow the test is.
func (b busyQueue) unheard() bool { return b.Store.Unheard(b.Q.EventChannel(), 1e6) }

func (b busyQueue) await(what string, condition func() bool) {
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(5 * time.Millisecond) {
		require.True(b, time.Now().Before(deadline), "waited for %s", what)
	}
}

// staysHeard waits until an earlier count has run out, and then through several more.
func (b busyQueue) staysHeard() {
	b.await("the queue to publish", func() bool { return !b.unheard() })
	for began := time.Now(); time.Since(began) < 1500*time.Millisecond; time.Sleep(5 * time.Millisecond) {
		require.False(b, b.unheard() && time.Since(began) > 500*time.Millisecond)
	}
}

// finish runs three jobs, and reports whether Redis has published anything for them.
func (b busyQueue) finish() (published bool) {
	node := b.home().Client
	b.LPushNumbers(3)
	for _, c := range b.Exchange(b.owner, 3).Claimed {
		b.owner.Settle(c, &queue.Settlement{Effects: []queue.Effect{queue.Announcement{Type: "succeeded", Data: "{}"}}})
	}
	require.NoError(b, node.ConfigResetStat(b.Context()).Err())
	require.Len(b, b.Exchange(b.owner, 0).Settled, 3)
	stats := node.Info(b.Context(), "commandstats").Val()
	require.Contains(b, stats, "cmdstat_xadd:calls=3,", "the stream has every event")
	return strings.Contains(stats, "cmdstat_publish:")
}

func (b busyQueue) confirmed(sub *redis.PubSub) *redis.PubSub {
	b.Cleanup(func() { _ = sub.Close() })
	reply, err := sub.ReceiveTimeout(b.Context(), 30*time.Second)
	require.NoError(b, err)
	require.Equal(b, 1, reply.(*redis.Subscription).Count)
	return sub
}

// hears finishes three jobs, whose events have to reach the subscriber.
func (b busyQueue) hears(sub *redis.PubSub) {
	require.True(b, b.finish())
	for range 3 {
		message, err := sub.ReceiveTimeout(b.Context(), 30*time.Second)
		require.NoError(b, err)
		require.Contains(b, message.(*redis.Message).Payload, `"succeeded"`)
	}
}

func TestABusyQueueOnClusterPublishesOnlyForSubscribers(t *testing.T) {
	b := newBusyQueue(t)
	ctx, channel := t.Context(), b.Q.EventChannel()
	other := b.cluster.PrimaryFor(channel)
	require.True(t, b.finish(), "a queue that is not busy publishes")

	for _, subscribe := range []func() *redis.PubSub{
		func() *redis.PubSub { return other.Client.Subscribe(ctx, channel) },
		func() *redis.PubSub { return b.cluster.ReplicaOf(other).Client.Subscribe(ctx, channel) },
		func() *redis.PubSub { return other.Client.PSubscribe(ctx, "*:events") },
	} {
		b.await("the queue to stop publishing", func() bool { return b.unheard() && !b.finish() })
		sub := b.confirmed(subscribe())
		b.staysHeard()
		b.hears(sub)
		require.NoError(t, sub.Close())
	}
}

func TestASubscriberOnABusyQueuesNodeMissesNothing(t *testing.T) {
	b := newBusyQueue(t)
	b.await("the queue to stop publishing", b.unheard)
	sub := b.confirmed(b.Q.SubscribeToEvents(t.Context()))
	b.hears(sub)
	require.EqualValues(t, 1, b.home().Client.PubSubNumSub(t.Context(), b.Q.EventChannel()).Val()[b.Q.EventChannel()])
	require.NoError(t, sub.Close())

	b.await("the queue to stop publishing", b.unheard)
	b.hears(b.confirmed(b.home().Client.PSubscribe(t.Context(), "*:events")))
}

func TestABusyQueuePublishesWhileANodeCannotBeAsked(t *testing.T) {
	for name, hide := range map[string]func(busyQueue, *redistest.Server){
		"it is down": func(_ busyQueue, replica *redistest.Server) { replica.Kill() },
		"its ACL refuses": func(b busyQueue, replica *redistest.Server) {
			require.NoError(b, replica.Client.Do(b.Context(), "ACL", "SETUSER", "default", "-pubsub").Err())
		},
		"it has no slots": func(b busyQueue, _ *redistest.Server) {
			host, port, _ := strings.Cut(b.home().Addr, ":")
			require.NoError(b, redistest.Start(b, "--cluster-enabled", "yes").Client.ClusterMeet(b.Context(), host, port).Err())
			b.await("the node to be known", func() bool {
				return strings.Contains(b.home().Client.ClusterInfo(b.Context()).Val(), "cluster_known_nodes:7")
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBusyQueue(t)
			b.await("the queue to stop publishing", b.unheard)
			hide(b, b.cluster.ReplicaOf(b.home()))
			b.staysHeard()
			require.True(t, b.finish())
		})
	}
}
