package queue

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/redis/go-redis/v9"
)

var batchScript = loadScript("batch")

// eachInTransit calls visit for the entries that an outbox has yet to deliver to
// the queue. They stay there for as long as no instance runs, and count as waiting.
func (q *Queue) eachInTransit(ctx context.Context, visit func(from Outbox, entry []byte) error) error {
	sources, err := q.store.Served(ctx)
	if err != nil {
		return err
	}
	outboxes := []Outbox{q.store.Outbox()}
	for _, name := range sources {
		outboxes = append(outboxes, q.store.Queue(name).Outbox())
	}
	for _, o := range outboxes {
		// From the back, where deliveries do not shift the batches.
		n, err := q.store.client.LLen(ctx, o.slot.companion("outbox")).Result()
		for i := int64(1); i <= n && err == nil; i++ {
			err = q.eachInBatch(ctx, o, -i, visit)
		}
		if err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	return nil
}

func (q *Queue) eachInBatch(ctx context.Context, o Outbox, index int64, visit func(Outbox, []byte) error) error {
	batch, err := o.batch(ctx, index)
	if err != nil {
		return err
	}
	token, body, _ := bytes.Cut(batch, []byte("\n"))
	if delivered, err := q.store.client.Exists(ctx, q.companion("sent:"+string(token))).Result(); err != nil || delivered == 1 {
		return err
	}
	for entry, rest, ok := cutBatch(body); ok; entry, rest, ok = cutBatch(rest) {
		if queueOf(entry) == q.name {
			if err := visit(o, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// batch reads the batch at an index. The error is redis.Nil if there is none.
func (o Outbox) batch(ctx context.Context, index int64) ([]byte, error) {
	store := o.slot.store
	entries, err := batchScript.Run(ctx, store.client, o.slot.keys, map[string]any{"index": index, "shared": o.slot == store.shared}, nil)
	if err != nil || len(entries) == 0 {
		return nil, cmp.Or(err, error(redis.Nil))
	}
	return entries[0], nil
}

// cutBatch takes the first entry off a batch's body.
func cutBatch(body []byte) (entry, rest []byte, ok bool) {
	line, rest, _ := bytes.Cut(body, []byte("\n"))
	size, err := strconv.Atoi(string(line))
	if err != nil || size < 0 || size > len(rest) {
		return nil, nil, false
	}
	return rest[:size], rest[size:], true
}

// land delivers the entries in transit, since a batch cannot be edited.
func (q *Queue) land(ctx context.Context) error {
	relayed := map[string]bool{}
	return q.eachInTransit(ctx, func(from Outbox, _ []byte) error {
		if !relayed[from.slot.key] {
			relayed[from.slot.key] = true
			_ = from.Relay(ctx) // another queue's refusal is no reason to leave this one alone
		}
		return nil
	})
}
