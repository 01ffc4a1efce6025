package queue

import (
	"context"
	"time"

	"jobd/internal/job"
	"jobd/internal/store"
)

// onceTTL is how long a token of EnqueueOnce or FirstUse is remembered.
const onceTTL = 24 * time.Hour

// EnqueueOnce is Enqueue for a request that its sender may repeat, such as a form.
// Under a token that has been used it adds nothing, and answers as it did the first time.
func (q *Queue) EnqueueOnce(ctx context.Context, token string, jobs ...*job.Job) error {
	return q.enqueue(ctx, jobs, func(ctx context.Context, items []EnqueueItem) ([]string, error) {
		return q.pushUntilKnown(ctx, &push{WriteID: store.WriteID{Token: token}, decided: time.Now(), ttl: onceTTL, items: items}, nil)
	})
}

// FirstUse reports whether a token is new to the queue, and remembers it.
// A full Redis remembers nothing, and takes every token for new.
func (q *Queue) FirstUse(ctx context.Context, token string) (bool, error) {
	// A call that reaches Redis twice finds its own value.
	key, own := q.Companion("sent:"+token), job.NewRef()
	first, err := q.Client().SetNX(ctx, key, own, onceTTL).Result()
	if store.Full(err) {
		return true, nil
	}
	return first || err == nil && q.Client().Get(ctx, key).Val() == own, err
}
