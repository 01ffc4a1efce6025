package inspect

import (
	"cmp"
	"context"
	"sync"

	"jobd/internal/fleet"
	"jobd/internal/queue"
	"jobd/internal/store"
)

// Transit is one look at which outboxes have batches, which a search of many queues can share. Its zero value has not looked yet.
type Transit struct {
	mu       sync.Mutex
	looked   bool
	outboxes []queue.Outbox
}

func (t *Transit) filled(ctx context.Context, db *store.Store) ([]queue.Outbox, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.looked {
		return t.outboxes, nil
	}
	sources, err := fleet.Served(ctx, db)
	if err != nil {
		return nil, err
	}
	all := []queue.Outbox{queue.SharedOutbox(db)}
	for _, name := range sources {
		all = append(all, queue.New(db, name).Outbox())
	}
	t.outboxes, err = queue.FilledOutboxes(ctx, db, all)
	t.looked = err == nil
	return t.outboxes, err
}

// eachInTransit calls visit for the entries that an outbox has yet to deliver to
// the queue. They stay there for as long as no instance runs, and count as waiting.
func eachInTransit(ctx context.Context, q *queue.Queue, t *Transit, visit func(from queue.Outbox, entry []byte) error) error {
	outboxes, err := cmp.Or(t, new(Transit)).filled(ctx, q.Store())
	if err != nil {
		return err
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
	return eachInTransit(ctx, q, nil, func(from queue.Outbox, _ []byte) error {
		if !relayed[from] {
			relayed[from] = true
			_ = from.Relay(ctx) // another queue's refusal is no reason to leave this one alone
		}
		return nil
	})
}
