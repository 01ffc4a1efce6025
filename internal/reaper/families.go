package reaper

import (
	"context"
	"time"

	"go.uber.org/zap"

	"jobd/internal/admin"
	"jobd/internal/queue"
)

// familySweeps is for how many sweeps a family has to be stalled before its jobs are searched for.
const familySweeps = 20

// sweepFamilies ends what is left of suspended jobs, parents and children that another program has deleted.
// A family has no time to live, since its parent may wait or lie dead for any time.
func (r *Reaper) sweepFamilies(ctx context.Context, q *queue.Queue) error {
	if has, err := q.HasWorkflows(ctx); err != nil || !has {
		return err
	}
	if err := q.MendSuspended(ctx); err != nil {
		return err
	}
	pause := familySweeps * r.Interval
	// Families that stall at different moments share a search.
	if time.Since(r.searched[q.Name()]) < pause/2 {
		return nil
	}
	families, err := q.StalledFamilies(ctx, pause)
	if err != nil || len(families) == 0 {
		return err
	}
	if len(families) < queue.MostFamilies {
		if r.searched == nil {
			r.searched = map[string]time.Time{}
		}
		r.searched[q.Name()] = time.Now()
	}
	sightings, err := admin.SearchFamilies(ctx, q, families)
	if err != nil {
		return err
	}
	closed, deserted, err := q.Sighted(ctx, sightings, pause)
	if closed > 0 {
		r.Log.Warn("cancelling the children of jobs that were deleted from Redis", zap.String("queue", q.Name()), zap.Int("parents", closed))
	}
	if deserted > 0 {
		r.Log.Warn("counting as cancelled the children that were deleted from Redis", zap.String("queue", q.Name()), zap.Int("parents", deserted))
	}
	return err
}
