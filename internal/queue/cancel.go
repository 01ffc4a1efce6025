package queue

import (
	"context"
	"time"
)

// CancelTTL is how long a request to stop a job is kept, and also its receipt.
const CancelTTL = time.Minute

// CancelRequests lists the tickets of the claims that an operator wants stopped.
func (q *Queue) CancelRequests(ctx context.Context) ([]string, error) {
	return q.Client().SMembers(ctx, q.Companion("cancel")).Result()
}

// CancelReceipt is the companion which shows that a claim was stopped on request.
func CancelReceipt(ticket string) string { return "cancelled:" + ticket }
