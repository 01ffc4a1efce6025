package inspect

import (
	"context"

	"jobd/internal/fleet"
	"jobd/internal/queue"
)

// eachInTransit calls visit for the entries that an outbox has yet to deliver to
// the queue. They stay there for as long as no instance runs, and count as waiting.
func eachInTransit(ctx context.Context, q *queue.Queue, visit func(from queue.Outbox, entry []byte) error) error {
	sources, err := fleet.Served(ctx, q.Store())
	if err != nil {
		return err
	}
	outboxes := []queue.Outbox{queue.SharedOutbox(q.Store())}
	for _, name := range sources {
		outboxes = append(outboxes, queue.New(q.Store(), name).Outbox())
	}
	for _, o := range outboxes {
		if err := o.Undelivered(ctx, q, func(entry []byte) error { return visit(o, entry) }); err != nil {
			return err
		}
	}
	return nil
}

// deliverInTransit delivers the entries in transit, since a batch cannot be edited.
func deliverInTransit(ctx context.Context, q *queue.Queue) error {
	relayed := map[queue.Outbox]bool{}
	return eachInTransit(ctx, q, func(from queue.Outbox, _ []byte) error {
		if !relayed[from] {
			relayed[from] = true
			_ = from.Relay(ctx) // another queue's refusal is no reason to leave this one alone
		}
		return nil
	})
}
