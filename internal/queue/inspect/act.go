package inspect

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
)

// Action is what an operator does to jobs that are not running.
type Action struct {
	// event is announced with a count, by AnnounceActions. Without one, each job has its own.
	event string
	// removes says that jobs end or are deleted, for which the queue's keep settings matter.
	removes bool
	// records says that a job which it ends leaves a record, if the queue keeps those.
	records bool
	// move says where an item goes, and what ends with it.
	move func(item Item, now time.Time) move
}

type move struct {
	// stay leaves the item alone.
	stay        bool
	to          destination
	replacement []byte
	score       string
	// job is what the replacement says, and ended the job that is no more.
	job, ended *job.Job
	// effects follow beside those that any change or end has.
	effects []queue.Effect
	// event, if set, is announced for this job.
	event *queue.Announcement
}

// destination is where take.lua puts an entry.
type destination string

const (
	nowhere      destination = ""
	queueFront   destination = "front"
	queueBack    destination = "back"
	scheduledSet destination = "scheduled"
	samePlace    destination = "same"
)

func scoreOf(at time.Time) string { return string(job.AppendTime(nil, at)) }

// Cancel removes jobs, each with an event.
func Cancel() Action { return Action{removes: true, records: true, move: remove} }

// Purge removes jobs, with one event for them all and no records.
func Purge() Action { return Action{event: "purged", removes: true, move: remove} }

func remove(item Item, _ time.Time) move {
	if item.State == StateDead {
		j := item.Describe().Job
		return move{effects: append(queue.CloseFamilyOf(j), queue.DropTranscript(j)...)}
	}
	return move{ended: item.Describe().Job}
}

// Retry gives dead jobs fresh attempts: now, or at random times within spread. The entries
// move unchanged, so their dead_lettered_at tells the claim that they are revived.
func Retry(spread time.Duration) Action {
	return Action{event: "retried", move: func(item Item, now time.Time) move {
		// A sorted set would merge equal entries that have no ref.
		if spread > 0 && item.Describe().Job.Ref != "" {
			return move{to: scheduledSet, score: scoreOf(now.Add(rand.N(spread)))}
		}
		return move{to: queueBack}
	}}
}

// RunNow puts scheduled jobs at the front of the queue.
func RunNow() Action {
	return Action{event: "started", move: func(item Item, now time.Time) move {
		if item.State == StateSuspended {
			return move{stay: true}
		}
		m := move{to: queueFront}
		if item.from.isShared() { // Only the outbox leads from there to the queue.
			if !item.Due.After(now) {
				return move{stay: true} // It is on its way.
			}
			m = move{to: scheduledSet, score: "0"}
		}
		if j, _, err := job.Read(item.Entry); err == nil && (j.Delay > 0 || !j.NotBefore().IsZero()) {
			j.RunAt, j.Delay, j.RetryAfter = time.Time{}, 0, time.Time{}
			if j.Ref == "" {
				j.Ref = job.NewRef()
			}
			m.job, m.replacement = j, j.Encode()
		}
		return m
	}}
}

// Act applies an action to the jobs of a scope that choose accepts, oldest first,
// a bounded batch at a time; each job is moved whole or not at all. done, if set,
// is told of each. It returns how many, on an error too. The caller calls
// AnnounceActions once it has finished.
func Act(ctx context.Context, q *queue.Queue, scope Scope, action Action, choose func(Item) bool, done func(Item)) (total int, err error) {
	if scope.State == StateProcessing {
		return 0, errors.New("running jobs are their instance's: they can only be asked to stop")
	}
	if scope.State == StateSucceeded {
		return 0, errors.New("a job that has succeeded cannot be changed: it can only be run again")
	}
	if scope.State == StateWaiting {
		if err := deliverInTransit(ctx, q); err != nil {
			return 0, err
		}
	}
	// A batch that has been sent is not cancelled, so that the count is right.
	steady := context.WithoutCancel(ctx)
	err = reader{q, scope, true, func(c container, page []Item) ([]int, error) {
		var chosen []int
		for i, item := range page {
			if has(q, c, item.Entry) && choose(item) {
				chosen = append(chosen, i)
			}
		}
		taken, err := take(steady, q, c, action, page, chosen)
		total += len(taken)
		for _, i := range taken {
			if done != nil {
				done(page[i])
			}
		}
		if err == nil && scope.Enough != nil && scope.Enough() {
			err = errEnough
		}
		return taken, err
	}}.read(ctx)
	if errors.Is(err, errEnough) {
		err = nil
	}
	return total, err
}
