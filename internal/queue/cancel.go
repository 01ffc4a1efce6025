package queue

import (
	"context"
	"slices"
	"time"

	"jobd/internal/job"
)

// cancelTTL is how long a request to stop a job, and the word that it has, wait to be read.
const cancelTTL = time.Minute

// CancelRequests lists the tickets of the claims that an operator wants stopped.
func (q *Queue) CancelRequests(ctx context.Context) ([]string, error) {
	return q.store.client.SMembers(ctx, q.companion("cancel")).Result()
}

// CancelRunning asks the instances that have these jobs to stop them, and waits
// until each has left its processing list or ctx ends. It returns those that were
// cancelled. The others finished first, or are elsewhere by now: their instance may have died.
func (q *Queue) CancelRunning(ctx context.Context, items []Item) (cancelled []Item, err error) {
	requests, client := q.companion("cancel"), q.store.client
	open := map[string]bool{}
	for batch := range slices.Chunk(items, MaxBatch) {
		command := []any{"SADD"}
		for _, item := range batch {
			ticket := job.Ticket(item.Entry)
			command, open[ticket] = append(command, ticket), true
		}
		if err := q.force(ctx, "cancel", command...); err != nil {
			return nil, err
		}
		client.PExpire(ctx, requests, cancelTTL)
	}
	delete(open, "") // BLMOVE has only just taken it

	for waiting := len(open) > 0; waiting && err == nil; {
		time.Sleep(100 * time.Millisecond)
		waiting = false
		err = q.Browse(ctx, Scope{State: StateProcessing}, func(item Item) bool {
			waiting = open[job.Ticket(item.Entry)]
			return !waiting
		})
	}
	ctx = context.WithoutCancel(ctx)
	for _, item := range items {
		if client.Unlink(ctx, q.companion(cancelReceipt(job.Ticket(item.Entry)))).Val() == 1 {
			cancelled = append(cancelled, item)
		}
	}
	return cancelled, err
}

func cancelReceipt(ticket string) string { return "cancelled:" + ticket }
