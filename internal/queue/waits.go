package queue

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
)

// maxChecked is how many wait lists one call of CheckWaits looks at.
const maxChecked = 250

// WaitList names the jobs of a queue that wait for one thing. The name is also that
// thing's key: a lock's below the prefix, and any other below the queue.
type WaitList string

// LockList has the jobs that wait for a job's lock.
func LockList(j *job.Job) WaitList { return WaitList("lock:" + j.Lock) }

// CacheList has the jobs that wait for a job's result.
func CacheList(j *job.Job) WaitList { return WaitList(cacheName(j.Key, j.Cache)) }

// UniqueList has the revived jobs that wait for a job's unique value.
func UniqueList(j *job.Job) WaitList { return WaitList("unique:" + j.Unique) }

// DebounceList has the job that waits for the one before it of its debounce name to end.
func DebounceList(j *job.Job) WaitList { return WaitList(runningName(j)) }

// Waits is what CheckWaits found.
type Waits struct {
	// Any says that jobs are parked, and Woken that some of them can be claimed now.
	Any, Woken bool
	// Wakes are for the lists whose wait is over.
	Wakes []Effect
	// Next is the offset at which the next call goes on.
	Next int64
}

// CheckWaits finds the releases that no settlement of this queue announces: those of other
// programs and queues, of a lapsed lock, and of a lost instance. It only reads, and
// spends one command on each wait list, however long that is.
func (q *Queue) CheckWaits(ctx context.Context, offset int64) (Waits, error) {
	client := q.Client()
	lists, err := client.ZRangeWithScores(ctx, q.Companion("waits"), offset, offset+maxChecked-1).Result()
	waits := Waits{Any: len(lists) > 0 || offset > 0}
	if err != nil || len(lists) == 0 {
		return waits, err
	}
	if len(lists) == maxChecked {
		waits.Next = offset + maxChecked
	}

	pipe, holders := client.Pipeline(), map[WaitList]*redis.StringCmd{}
	for _, list := range lists {
		// A time far ahead is from before Redis's clock was stepped back.
		switch wait := time.UnixMilli(int64(list.Score)).Sub(q.Now()); {
		case list.Score < 0:
			waits.Woken = true
		case wait <= 0 || wait > time.Second:
			name := list.Member.(string)
			key := q.Companion(name)
			if strings.HasPrefix(name, "lock:") {
				key = q.Store().Prefix() + name
			}
			holders[WaitList(name)] = pipe.Get(ctx, key)
		}
	}
	_, _ = pipe.Exec(ctx) // A key that cannot be read counts as taken.

	owners := sync.OnceValues(func() ([]string, error) { return q.Owners(ctx) })
	for list, holder := range holders {
		if over, all := list.isOver(holder, owners); over {
			waits.Wakes = append(waits.Wakes, Wake{List: list, All: all})
		}
	}
	return waits, nil
}

// isOver reads the key that a list waits for, and reports whether its first job may go on, or all.
func (l WaitList) isOver(key *redis.StringCmd, owners func() ([]string, error)) (over, all bool) {
	value, err := key.Result()
	if err != nil {
		return errors.Is(err, redis.Nil), false
	}
	switch kind, _, _ := strings.Cut(string(l), ":"); {
	case kind == "unique":
		return strings.HasSuffix(value, " ended"), false
	case kind == "cache" && strings.HasPrefix(value, "="):
		return true, true
	case kind == "debouncing" && strings.HasPrefix(value, "~"):
		return false, false
	case kind == "cache", kind == "debouncing":
		owner, _, _ := strings.Cut(strings.TrimPrefix(value, ">"), " ")
		alive, err := owners()
		return err == nil && !slices.Contains(alive, owner), false
	}
	return false, false
}
