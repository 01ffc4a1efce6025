// Package queue moves jobs in Redis: it enqueues, claims, settles, parks, promotes and reaps them.
//
// Any call may reach Redis twice, late or not at all, and its reply may be lost.
// Each move is built to be safe under all of these.
package queue

import (
	"context"

	"github.com/redis/go-redis/v9"

	"jobd/internal/fleet"
	"jobd/internal/job"
	"jobd/internal/store"
)

// Queue is one named queue: its list of waiting jobs, and that list's companions.
type Queue struct {
	*store.KeyGroup
	name string
	// OnLaunch, if it is set, is given each job whose declared children are about to be launched.
	OnLaunch func(queue string, j *job.Job)
}

// New returns the queue of that name, which must pass job.CheckQueueName.
func New(db *store.Store, name string) *Queue {
	return &Queue{KeyGroup: db.Group(db.QueueKey(name)), name: name}
}

// Serve is New for a queue that is used for long: every later call shares
// what it has learned of its node's clock.
func Serve(db *store.Store, name string) *Queue {
	db.Retain(db.QueueKey(name))
	return New(db, name)
}

// Name is the queue's name, without prefix.
func (q *Queue) Name() string { return q.name }

// Remember keeps the queue in fleet.Served after its instances have gone.
func (q *Queue) Remember(ctx context.Context) error {
	return q.Store().Force(ctx, q.Store().QueuesKey(), "SADD", q.name)
}

// NoteSent follows a push of jobs, so that the queue is shown to operators even if nobody serves it. It reports whether nobody does.
func (q *Queue) NoteSent(ctx context.Context) (unserved bool) {
	return fleet.NoteSent(ctx, q.Store(), q.name)
}

// RefusesWrites returns Redis's reason if the queue's node takes no writes from anyone. It changes nothing.
func (q *Queue) RefusesWrites(ctx context.Context) error {
	err := q.Client().Del(ctx, q.Companion("nothing")).Err()
	for _, reason := range []string{"NOREPLICAS", "READONLY", "MISCONF"} {
		if redis.HasErrorPrefix(err, reason) {
			return err
		}
	}
	return nil
}

var retireScript = loadScript("retire")

// Retire undoes Remember if the queue has no jobs and no owners.
func (q *Queue) Retire(ctx context.Context) error {
	var r struct {
		Retired bool `msgpack:"retired"`
	}
	if _, err := q.Run(ctx, retireScript, nil, &r); err != nil || !r.Retired {
		return err
	}
	return q.Client().SRem(ctx, q.Store().QueuesKey(), q.name).Err()
}

// EventChannel is where the queue's events are published. It is spelled alike on every topology.
func (q *Queue) EventChannel() string { return q.Key() + ":events" }

// SubscribeToEvents subscribes to EventChannel where the queue's scripts see that at once.
func (q *Queue) SubscribeToEvents(ctx context.Context) *redis.PubSub {
	return q.Store().SubscribeBeside(ctx, q.Key(), q.EventChannel())
}

// unheard counts events that are about to be announced, and reports whether other nodes of a Cluster can do without them.
func (q *Queue) unheard(events int) bool {
	return q.Store().Cluster() && q.Store().Unheard(q.EventChannel(), events)
}
