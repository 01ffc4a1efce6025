package redisconn

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// slotMapLife bounds how long calls go to a replaced primary that is silent. Only
	// a redirection or a failed dial makes go-redis ask sooner.
	slotMapLife = 2 * time.Second
	// slotMapTimeout is how long one node gets to describe the Cluster. go-redis asks
	// them one at a time, in random order, so the silent one may be first.
	slotMapTimeout = 2 * time.Second
)

func newClusterClient(options *redis.ClusterOptions) *redis.ClusterClient {
	options.ClusterStateReloadInterval = slotMapLife
	client := redis.NewClusterClient(options)
	client.OnNewNode(func(node *redis.Client) { node.AddHook(quickSlotMap{}) })
	client.AddHook(sendOnce{})
	return client
}

// sendOnce is a redis.Hook that keeps the Cluster client from sending a command again,
// which MaxRetries does not. Redirections are still followed.
type sendOnce struct{}

// onEveryNode has the commands that go-redis may send to several nodes, which it refuses
// to do with a Once. They are safe to repeat.
var onEveryNode = map[string]bool{
	"cluster": true, "command": true, "config": true, "dbsize": true, "info": true,
	"keys": true, "ping": true, "scan": true, "script": true, "time": true,
}

func once(cmd redis.Cmder) redis.Cmder {
	if onEveryNode[cmd.Name()] {
		return cmd
	}
	return Once{cmd}
}

func (sendOnce) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error { return next(ctx, once(cmd)) }
}

func (sendOnce) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		wrapped := make([]redis.Cmder, len(cmds))
		for i, cmd := range cmds {
			wrapped[i] = once(cmd)
		}
		return next(ctx, wrapped)
	}
}

func (sendOnce) DialHook(next redis.DialHook) redis.DialHook { return next }

// quickSlotMap is a redis.Hook that applies slotMapTimeout.
type quickSlotMap struct{}

func (quickSlotMap) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if cmd.Name() != "cluster" {
			return next(ctx, cmd)
		}
		ctx, cancel := context.WithTimeout(ctx, slotMapTimeout)
		defer cancel()
		return next(ctx, cmd)
	}
}

func (quickSlotMap) DialHook(next redis.DialHook) redis.DialHook { return next }

func (quickSlotMap) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
