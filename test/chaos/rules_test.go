package chaos

import (
	"slices"
	"time"

	"jobd/test/chaos/ledger"
)

// startDelay is the longest that a job may take from its admission in Redis to its handler, with no fault between.
const startDelay = window / 2

// holder is a run that a limit has to account for.
type holder struct {
	*run
	// It was admitted between earliest and its start.
	earliest int64
	// confirmed means that its push reached Redis before any later one was sent.
	confirmed bool
	priority  int
}

// rule judges one group's runs, which come in order of start.
type rule func(holders []holder, broken func(row string, culprits ...holder))

// runningAtMost needs no allowance: a run lies wholly within the time that its slot is held.
func runningAtMost(limit int) rule {
	return func(holders []holder, broken func(string, ...holder)) {
		var running []holder
		for _, h := range holders {
			running = append(slices.DeleteFunc(running, func(other holder) bool { return other.End <= h.Start }), h)
			if len(running) > limit {
				broken(rowExceeded, running...)
			}
		}
	}
}

// startsAtMost counts, for the window that ends at each start, the runs that were certainly admitted in it.
func startsAtMost(limit int) rule {
	return func(holders []holder, broken func(string, ...holder)) {
		var within []holder
		for _, h := range holders {
			within = slices.DeleteFunc(append(within, h), func(other holder) bool { return other.earliest <= h.Start-int64(window) })
			if len(within) > limit {
				broken(rowExceeded, within[0], h)
			}
		}
	}
}

// apartBy allows one run at a time, and none for a while after a success.
func apartBy(pause time.Duration) rule {
	return func(holders []holder, broken func(string, ...holder)) {
		for i := 1; i < len(holders); i++ {
			free := holders[i-1].End
			if holders[i-1].Outcome == ledger.Succeeded {
				free += int64(pause)
			}
			if holders[i].Start < free {
				broken(rowExceeded, holders[i-1], holders[i])
			}
		}
	}
}

// inOrder looks at first attempts only, since a job in backoff does not hold its key. A job
// that is recovered from a lost instance keeps its attempt number, and is marked as a repeat.
// Each priority has an order of its own.
func inOrder(holders []holder, broken func(string, ...holder)) {
	last := map[int]holder{}
	for _, h := range holders {
		if h.Attempt > 1 || h.Repeat || !h.confirmed {
			continue
		}
		if before, ok := last[h.priority]; ok && h.Job < before.Job {
			broken(rowOrder, before, h)
		}
		last[h.priority] = h
	}
}

// strictlyInOrder lets no job run after a later one has started, whatever its attempt and
// priority. Since every job has to succeed, each does so before the next starts.
func strictlyInOrder(holders []holder, broken func(string, ...holder)) {
	confirmed := slices.DeleteFunc(slices.Clone(holders), func(h holder) bool { return !h.confirmed })
	for i := 1; i < len(confirmed); i++ {
		if confirmed[i].Job < confirmed[i-1].Job {
			broken(rowStrictOrder, confirmed[i-1], confirmed[i])
		}
	}
}
