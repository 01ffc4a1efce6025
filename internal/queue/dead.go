package queue

import (
	"context"
	"slices"
)

// pager sizes the reads of a list whose entries may be of any size: pages start
// at one entry and grow while entries stay small.
type pager struct{ size int }

func (p *pager) next() int { return max(1, p.size) }

func (p *pager) saw(entries []string) {
	largest := 1
	for _, entry := range entries {
		largest = max(largest, len(entry))
	}
	p.size = min(2*p.next(), MaxBatchBytes/largest, 256)
}

// EachDead calls visit for each dead entry, newest first, until it returns false.
// Jobs that die meanwhile are left out.
func (q *Queue) EachDead(ctx context.Context, visit func(entry []byte) bool) error {
	client, key := q.store.client, q.companion("dead")
	// Positions count from the right, where new deaths do not shift them.
	left, err := client.LLen(ctx, key).Result()
	if err != nil {
		return err
	}
	for pages := (pager{}); left > 0; {
		n := min(left, int64(pages.next()))
		entries, err := client.LRange(ctx, key, -left, -left+n-1).Result()
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if !visit([]byte(entry)) {
				return nil
			}
		}
		pages.saw(entries)
		left -= n
	}
	return nil
}

// RetryDead moves the dead entries that choose accepts back to the queue, oldest
// first, where they start with fresh attempts. It returns how many, on an error
// too. Jobs that die meanwhile stay dead.
func (q *Queue) RetryDead(ctx context.Context, choose func(entry []byte) bool) (int, error) {
	client, key := q.store.client, q.companion("dead")
	left, err := client.LLen(ctx, key).Result()
	if err != nil {
		return 0, err
	}
	total, kept := 0, int64(0)
	for pages := (pager{}); left > 0; {
		n := min(left, int64(pages.next()))
		entries, err := client.LRange(ctx, key, -kept-n, -kept-1).Result()
		if err != nil {
			return total, err
		}
		slices.Reverse(entries)
		var chosen []any
		for i, entry := range entries {
			if choose([]byte(entry)) {
				chosen = append(chosen, kept+int64(i), entry)
			}
		}
		if len(chosen) > 0 {
			moved, err := q.run(ctx, requeueScript, args{}.section(chosen)...).Int()
			if err != nil {
				return total, err
			}
			total += moved
		}
		pages.saw(entries)
		left, kept = left-n, kept+int64(len(entries)-len(chosen)/2)
	}
	return total, nil
}
