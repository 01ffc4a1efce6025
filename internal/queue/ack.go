package queue

import (
	"context"
	"errors"
)

var errUndone = errors.New("a failover has undone the delivery of a batch")

var (
	ackScript   = loadScript("ack")
	ackedScript = loadScript("acked")
)

// ack removes the outbox's first batches if they were delivered, and otherwise moves them to the end. It
// returns the tokens of those that it has removed, and leaves alone any that another instance has dealt with.
// A delivery counts only while its markers, if any are given, are still there.
func (o Outbox) ack(ctx context.Context, batches []*delivery) (removed []string, err error) {
	var result struct {
		Removed []string `msgpack:"removed"`
		Undone  bool     `msgpack:"undone"`
	}
	if _, err = o.group.Run(ctx, ackScript, map[string]any{"batches": batches}, &result); result.Undone {
		err = errUndone
	}
	return result.Removed, err
}

// ShortenMarkers is for pushes that nothing will send anew. Their markers stay for
// markerTTL, to stop the copies that are still on their way. If it fails, they stay longer.
func (q *Queue) ShortenMarkers(ctx context.Context, tokens ...string) {
	_, _ = q.Run(ctx, ackedScript, struct {
		Tokens []string `msgpack:"tokens"`
		TTLMS  int64    `msgpack:"ttl_ms"`
	}{tokens, markerTTL.Milliseconds()}, nil)
}
