package reaper

import (
	"context"

	"go.uber.org/zap"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
)

const (
	// familySweeps is how many sweeps pass between two searches for the parent of a family.
	familySweeps = 20
	// mostFamilies bounds the families that one search is for.
	mostFamilies = 100_000
)

// sweepFamilies ends what is left of suspended jobs and parents that another program has deleted.
// A family has no time to live, since its parent may wait or lie dead for any time.
func (r *Reaper) sweepFamilies(ctx context.Context, q *queue.Queue) error {
	if has, err := q.HasWorkflows(ctx); err != nil || !has {
		return err
	}
	if err := q.MendSuspended(ctx); err != nil {
		return err
	}
	ids, err := q.UnseenFamilies(ctx, familySweeps*r.Interval, mostFamilies)
	if err != nil || len(ids) == 0 {
		return err
	}
	found := make(map[string]bool, len(ids))
	for _, id := range ids {
		found[id] = false
	}
	see := func(family string) {
		if _, wanted := found[family]; wanted {
			found[family] = true
		}
	}
	for _, state := range inspect.States {
		err := inspect.Browse(ctx, q, inspect.Scope{State: state, Mentions: ids}, func(item inspect.Item) bool {
			see(job.Ticket(item.Entry)) // A run that is still spawning children has its family under its ticket.
			if wait := item.Describe().Job.Wait; wait != nil {
				see(wait.Family)
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	closed, err := q.Sighted(ctx, ids, found)
	if closed > 0 {
		r.Log.Warn("cancelling the children of jobs that were deleted from Redis", zap.String("queue", q.Name()), zap.Int("parents", closed))
	}
	return err
}
