package events

import (
	"context"
	"regexp"

	"jobd/internal/queue"
)

// Channel is where the queue's events are published.
func Channel(q *queue.Queue) string { return q.EventChannel() }

// Stream is where the queue's latest events are kept.
func Stream(q *queue.Queue) string { return q.Companion("events") }

// SetHistory sets how many events the stream keeps, for everyone who adds to it. 0 is none.
func SetHistory(ctx context.Context, q *queue.Queue, events int) error {
	return q.Force(ctx, "state", "HSET", "history", events)
}

// HistoryOff reports whether the queue's events are only published, and not kept.
func HistoryOff(ctx context.Context, q *queue.Queue) (bool, error) {
	history, err := q.Client().HMGet(ctx, q.Companion("state"), "history").Result()
	return err == nil && history[0] == "0", err
}

var eventsName = regexp.MustCompile(`^(?:queue:([^:{}]+)|\{queue:([^:{}]+)\}):events$`)

// QueueOf is the queue whose events a channel or stream carries, if there is one.
// The name has no prefix, and may be spelled for any topology.
func QueueOf(name string) (queueName string, ok bool) {
	m := eventsName.FindStringSubmatch(name)
	if m == nil {
		return "", false
	}
	return m[1] + m[2], true
}
