package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// busyRate is the messages a second from which a channel's subscribers are counted.
	busyRate = 200
	// busyFor is how long that goes on afterwards, since a queue's messages come in bursts.
	busyFor = 2 * time.Second
	// surveyEvery is how often they are counted, and surveyLife how long a count is believed, from when it was asked for.
	surveyEvery, surveyLife = 200 * time.Millisecond, 500 * time.Millisecond
	// surveyRetry is the pause after a survey that failed, as every one does under an ACL that forbids it.
	surveyRetry = 5 * time.Second
)

var errNodesMissed = errors.New("the Cluster has nodes that its map of slots does not name")

// audience knows which of the busy channels have no subscriber in a Cluster.
type audience struct {
	// surveying is held while a survey is under way.
	surveying sync.Mutex

	mu       sync.Mutex
	messages map[string]int // for each channel, counted from since
	since    time.Time
	busyAt   map[string]time.Time
	retryAt  time.Time
	unheard  map[string]bool
	expiry   time.Time // of unheard
}

// Unheard counts messages that are about to be published, and reports whether the channel is busy and had
// no subscriber on any node a moment ago. It never waits for Redis, and is false in doubt and outside Cluster.
//
// A Cluster sends every message to every node, so without this each node would work for the messages of all.
func (s *Store) Unheard(channel string, messages int) bool {
	cluster, ok := s.work.client.(*redis.ClusterClient)
	if !ok {
		return false
	}
	a, now := &s.audience, time.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	if busy := a.count(channel, messages, now); len(busy) > 0 && now.After(a.retryAt) && a.surveying.TryLock() {
		go func() {
			defer a.surveying.Unlock()
			a.survey(cluster, busy)
		}()
	}
	return a.unheard[channel] && now.Before(a.expiry)
}

// count adds messages. Once in each surveyEvery, it returns the busy channels.
func (a *audience) count(channel string, messages int, now time.Time) (busy []string) {
	if elapsed := now.Sub(a.since); elapsed >= surveyEvery {
		for name, n := range a.messages {
			if float64(n) >= busyRate*elapsed.Seconds() {
				a.busyAt[name] = now
			}
		}
		maps.DeleteFunc(a.busyAt, func(_ string, at time.Time) bool { return now.Sub(at) > busyFor })
		a.messages, a.since, busy = map[string]int{}, now, slices.Collect(maps.Keys(a.busyAt))
	}
	a.messages[channel] += messages
	return busy
}

func (a *audience) survey(cluster *redis.ClusterClient, channels []string) {
	expiry := time.Now().Add(surveyLife)
	ctx, cancel := context.WithDeadline(context.Background(), expiry)
	defer cancel()
	unheard, err := withoutSubscribers(ctx, cluster, channels)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unheard, a.expiry = unheard, expiry
	if err != nil && ctx.Err() == nil {
		a.retryAt = time.Now().Add(surveyRetry)
	}
}

// wait returns when no survey is under way.
func (a *audience) wait() {
	a.surveying.Lock()
	defer a.surveying.Unlock()
}

// withoutSubscribers asks every node, replicas too. Redis does not tell which patterns are subscribed to, so any counts for every channel.
func withoutSubscribers(ctx context.Context, cluster *redis.ClusterClient, channels []string) (map[string]bool, error) {
	unheard := make(map[string]bool, len(channels))
	for _, channel := range channels {
		unheard[channel] = true
	}
	var mu sync.Mutex
	var asked, known int
	err := cluster.ForEachShard(ctx, func(ctx context.Context, node *redis.Client) error {
		pipe := node.Pipeline()
		subscribers, patterns, info := pipe.PubSubNumSub(ctx, channels...), pipe.PubSubNumPat(ctx), pipe.ClusterInfo(ctx)
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
		_, rest, _ := strings.Cut(info.Val(), "cluster_known_nodes:")
		count, _, _ := strings.Cut(rest, "\r")
		nodes, err := strconv.Atoi(count)
		mu.Lock()
		defer mu.Unlock()
		asked, known = asked+1, max(known, nodes)
		maps.DeleteFunc(unheard, func(channel string, _ bool) bool { return subscribers.Val()[channel] > 0 || patterns.Val() > 0 })
		return err
	})
	if err != nil {
		return nil, err
	}
	if asked != known {
		return nil, errNodesMissed
	}
	return unheard, nil
}

// SubscribeBeside subscribes to a channel on the node that has a key. That key's scripts see such a
// subscriber at once, whatever Unheard says. The first reply that the caller receives is the confirmation.
func (s *Store) SubscribeBeside(ctx context.Context, key, channel string) *redis.PubSub {
	sub := s.client.Subscribe(ctx)
	// go-redis picks the node by the first name that it is given, and leaving a channel needs no right to it.
	if _, cluster := s.client.(*redis.ClusterClient); cluster && sub.Unsubscribe(ctx, key) == nil {
		_, _ = sub.ReceiveTimeout(ctx, besideTimeout)
	}
	_ = sub.Subscribe(ctx, channel) // The caller's first read has the error.
	return sub
}

const besideTimeout = 5 * time.Second
