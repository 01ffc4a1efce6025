package queue

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"jobd/internal/job"
)

// Action is what an operator does to jobs that are not running.
type Action struct {
	// event is announced with a count, by AnnounceActions. Without one, each job has its own.
	event string
	// fate says where an item goes, and what ends with it.
	fate func(item Item, now time.Time) fate
}

type fate struct {
	to          string // as take.lua reads it
	replacement []byte
	at          time.Time
	ended       *job.Job
}

// noteKeys adds the type of each companion that the fate writes. The queue itself is "".
func (f *fate) noteKeys(types map[string]string) {
	switch f.to {
	case "scheduled":
		types["scheduled"], types[""] = "zset", "list"
	case "front", "back":
		types[""] = "list"
	}
	if f.ended != nil && f.ended.Unique != "" {
		types["unique:"+f.ended.Unique] = "string"
	}
}

// Cancel removes jobs, each with an event.
func Cancel() Action { return Action{fate: remove} }

// Purge removes jobs, with one event for them all.
func Purge() Action { return Action{event: "purged", fate: remove} }

func remove(item Item, _ time.Time) fate {
	if item.State == StateDead {
		return fate{}
	}
	return fate{ended: item.Describe().Job}
}

// Retry gives dead jobs fresh attempts: now, or at random times within spread.
func Retry(spread time.Duration) Action {
	return Action{event: "retried", fate: func(item Item, now time.Time) fate {
		// A sorted set would merge equal entries that have no ref.
		if spread > 0 && item.Describe().Job.Ref != "" {
			return fate{to: "scheduled", at: now.Add(rand.N(spread))}
		}
		return fate{to: "back"}
	}}
}

// RunNow puts scheduled jobs at the front of the queue.
func RunNow() Action {
	return Action{event: "started", fate: func(item Item, now time.Time) fate {
		f := fate{to: "front", at: now}
		if j, _, err := job.Read(item.Entry); err == nil && (j.Delay > 0 || !j.NotBefore().IsZero()) {
			j.RunAt, j.Delay, j.RetryAfter = time.Time{}, 0, time.Time{}
			if j.Ref == "" {
				j.Ref = job.NewRef()
			}
			f.replacement = j.Encode()
		}
		return f
	}}
}

// Act applies an action to the jobs of a scope that choose accepts, oldest first,
// a bounded batch at a time; each job is moved whole or not at all. done, if set,
// is told of each. It returns how many, on an error too. The caller calls
// AnnounceActions once it has finished.
func (q *Queue) Act(ctx context.Context, scope Scope, action Action, choose func(Item) bool, done func(Item)) (total int, err error) {
	if scope.State == StateProcessing {
		return 0, errors.New("running jobs are their instance's: they can only be asked to stop")
	}
	if scope.State == StateWaiting {
		if err := q.land(ctx); err != nil {
			return 0, err
		}
	}
	// Once it is sent, a batch is seen through, so that the count is right.
	steady := context.WithoutCancel(ctx)
	err = q.eachShelf(ctx, scope, func(s shelf) error {
		return s.walk(ctx, scope.State, func(page []Item) ([]int, error) {
			var chosen []int
			for i, item := range page {
				if q.has(s, item.Entry) && choose(item) {
					chosen = append(chosen, i)
				}
			}
			taken, err := q.take(steady, s, action, page, chosen)
			total += len(taken)
			for _, i := range taken {
				if done != nil {
					done(page[i])
				}
			}
			return taken, err
		})
	})
	return total, err
}

// tallyTTL is how long the count of an action waits for AnnounceActions.
const tallyTTL = 30 * 24 * time.Hour

// AnnounceActions announces the jobs that actions have dealt with since its last call. They
// are counted in the step that moves them, so any caller can make up for one that died.
func (q *Queue) AnnounceActions(ctx context.Context) error { return q.run(ctx, tallyScript).Err() }

// take returns the places in the page of the chosen items that were still there.
func (q *Queue) take(ctx context.Context, s shelf, action Action, page []Item, chosen []int) ([]int, error) {
	// On Cluster, scheduled:jobs is in another slot, and its script reaches none of the queue's keys.
	shared, now := s.slot != q.slot, s.Now()
	apart, written := shared && q.store.names.cluster, map[string]string{}
	var rows args
	var sent []int
	var later [][]any
	for _, i := range chosen {
		item := page[i]
		f, e := action.fate(item, now), endings{}
		if f.ended != nil {
			e.add(&Settlement{Job: f.ended, Outcome: job.Cancelled}, now)
		}
		if action.event != "" {
			e.events = nil
		}
		if shared && f.to != "" {
			if f.to, f.at = "same", time.Unix(0, 0); !item.Due.After(now) {
				continue // it is on its way
			}
		}
		if sent, later = append(sent, i), append(later, e.events); apart {
			e = endings{}
		} else {
			f.noteKeys(written)
		}
		rows = append(rows, item.index, item.Entry, f.to, f.replacement, job.AppendTime(nil, f.at))
		rows = rows.section(e.stored).section(e.released).section(e.events)
	}
	if len(sent) == 0 {
		return nil, nil
	}

	keys, tally, state := s.keys, "", page[0].State
	if shared && !apart {
		keys = append(slices.Clip(q.keys), s.key)
	}
	if action.event != "" && !apart {
		tally, written["tally"] = action.event+" "+string(state)+" "+q.store.source, "hash"
	}
	if s.isLane() {
		written["turns"] = "zset"
	}
	types := []any{"state", "hash"}
	for name, kind := range written {
		types = append(types, name, kind)
	}
	head := args{s.name, s.sorted, q.store.source, len(sent), tally, tallyTTL.Milliseconds()}.section(types)
	numbers, err := takeScript.Run(ctx, q.store.client, keys, append(head, rows...)...).Int64Slice()
	if err != nil {
		return nil, err
	}
	taken := make([]int, len(numbers)-1)
	var events []any
	for i, n := range numbers[1:] {
		taken[i], events = sent[n-1], append(events, later[n-1]...)
	}
	if action.event != "" && len(taken) > 0 {
		events = []any{action.event, fmt.Sprintf(`{"state":%q,"count":%d}`, state, len(taken))}
	}
	if apart && len(events) > 0 {
		err = q.announce(ctx, events...)
	}
	if rest := sent[numbers[0]:]; err == nil && len(rest) > 0 {
		more, err := q.take(ctx, s, action, page, rest)
		return append(taken, more...), err
	}
	return taken, err
}
