package queue

import (
	"context"
	"time"
)

// CancelTTL is how long a request to stop a job is kept, and also its receipt.
const CancelTTL = time.Minute

// RequeueRequest is the request to stop a claim and put its job back. The ticket alone is the request to cancel it.
func RequeueRequest(ticket string) string { return "requeue:" + ticket }

// CancelRequests lists what operators have asked for running jobs.
func (q *Queue) CancelRequests(ctx context.Context) ([]string, error) {
	return q.Client().SMembers(ctx, q.Companion("cancel")).Result()
}

// CancelReceipt is the companion which shows that a request has been carried out.
func CancelReceipt(request string) string { return "cancelled:" + request }

// Receipt stores that proof.
func Receipt(request string) Effect {
	return storeRecord{Name: CancelReceipt(request), TTL: CancelTTL.Milliseconds()}
}
