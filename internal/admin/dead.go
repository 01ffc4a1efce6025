package admin

import (
	"context"
	"crypto/sha256"

	"jobd/internal/job"
	"jobd/internal/queue"
)

// ListDead calls visit for each dead job that f selects, newest first, until it returns an error.
func ListDead(ctx context.Context, q *queue.Queue, f Filter, visit func(job.Summary) error) error {
	return eachDead(ctx, q, f, func(_ []byte, s job.Summary) error { return visit(s) })
}

func eachDead(ctx context.Context, q *queue.Queue, f Filter, visit func([]byte, job.Summary) error) error {
	var visitErr error
	matches, seen := f.matcher(), 0
	err := q.EachDead(ctx, func(entry []byte) bool {
		s := job.Describe(entry)
		if !matches(s) {
			return true
		}
		seen++
		visitErr = visit(entry, s)
		return visitErr == nil && seen != f.Limit
	})
	if err != nil {
		return err
	}
	return visitErr
}

// RetryDead puts back the jobs that ListDead would list, oldest first, and tells
// chosen of each. It returns how many it moved, on an error too.
func RetryDead(ctx context.Context, q *queue.Queue, f Filter, chosen func(job.Summary)) (int, error) {
	// A limit counts from the newest and the retry walks from the oldest, so the
	// entries are picked beforehand.
	picked := map[[sha256.Size]byte]int{}
	if f.Limit > 0 {
		err := eachDead(ctx, q, f, func(entry []byte, _ job.Summary) error {
			picked[sha256.Sum256(entry)]++
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	matches := f.matcher()
	return q.RetryDead(ctx, func(entry []byte) bool {
		if f.Limit > 0 {
			sum := sha256.Sum256(entry)
			if picked[sum] == 0 {
				return false
			}
			picked[sum]--
		}
		s := job.Describe(entry)
		if !matches(s) {
			return false
		}
		chosen(s)
		return true
	})
}
