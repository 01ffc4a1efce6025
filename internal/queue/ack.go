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

// ack removes the outbox's first batch if it was delivered, and otherwise moves it to the
// end. It does neither, and reports false, if the first batch has another token.
// A delivery counts only while its markers, if any are given, are still there.
func (o Outbox) ack(ctx context.Context, token string, delivered bool, markers []string) (bool, error) {
	var result struct {
		First  bool `msgpack:"first"`
		Undone bool `msgpack:"undone"`
	}
	_, err := o.group.Run(ctx, ackScript, struct {
		Token     string   `msgpack:"token"`
		Delivered bool     `msgpack:"delivered"`
		Markers   []string `msgpack:"markers,omitempty"`
	}{token, delivered, markers}, &result)
	if result.Undone {
		return false, errUndone
	}
	return result.First, err
}

// ShortenMarkers is for pushes that nothing will send anew. Their markers stay for
// markerTTL, to stop the copies that are still on their way. If it fails, they stay longer.
func (q *Queue) ShortenMarkers(ctx context.Context, tokens ...string) {
	_, _ = q.Run(ctx, ackedScript, struct {
		Tokens []string `msgpack:"tokens"`
		TTLMS  int64    `msgpack:"ttl_ms"`
	}{tokens, markerTTL.Milliseconds()}, nil)
}
