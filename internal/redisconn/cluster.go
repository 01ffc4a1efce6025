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
	return client
}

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
