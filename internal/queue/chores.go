package queue

import (
	"context"
	"slices"
	"time"

	"jobd/internal/job"
	"jobd/internal/store/script"
)

const (
	// choreTime is how long a chore that has been handed out is hidden. One that takes longer is done twice, which does no harm.
	choreTime = 30 * time.Second
	// RecheckAfter is when a chore that has revived dead jobs comes up once more. A revival and the family's
	// note of it are separate writes, so a failover can lose the first and keep the second.
	RecheckAfter = 10 * time.Second
	// MostFamilies bounds the families that one search is for, and familyBatch those that one script handles.
	MostFamilies, familyBatch = 50_000, 250
)

var (
	takeChoresScript    = loadScript("take_chores")
	finishChoresScript  = loadScript("finish_chores")
	reopenMembersScript = loadScript("reopen_members")
	relaunchScript      = loadScript("relaunch")
	closeFailedScript   = loadScript("close_failed")
)

// TakeChores returns families that need a search. Their phase says what for: to cancel their
// members, to retry those, to check on that retry, or to revive their dead parent. The caller goes on to call FinishChores.
func (q *Queue) TakeChores(ctx context.Context) ([]Family, error) {
	var ids []string
	for more := true; more && len(ids) < MostFamilies; {
		var out struct {
			Families []string `msgpack:"families"`
		}
		if _, err := q.Run(ctx, takeChoresScript, map[string]any{"hide_ms": choreTime.Milliseconds()}, &out); err != nil {
			return nil, err
		}
		ids, more = append(ids, out.Families...), len(out.Families) == MaxBatch/2
	}
	return q.Families(ctx, ids...)
}

// FinishChores takes families that TakeChores gave, and those of them whose jobs were found. With failed, they are due again soon.
func (q *Queue) FinishChores(ctx context.Context, families []Family, found map[string]bool, failed bool) error {
	for batch := range slices.Chunk(families, familyBatch) {
		chores := make([]map[string]any, len(batch))
		for i, f := range batch {
			chores[i] = map[string]any{"id": f.ID, "phase": f.Phase, "found": found[f.ID]}
		}
		args := map[string]any{"families": chores, "failed": failed, "recheck_ms": RecheckAfter.Milliseconds()}
		if _, err := q.Run(ctx, finishChoresScript, args, nil); err != nil {
			return err
		}
	}
	return nil
}

// CloseFailed closes those of these families whose parent is dead for its children's failure, so that nothing revives it.
func (q *Queue) CloseFailed(ctx context.Context, families []string) error {
	for batch := range slices.Chunk(families, familyBatch) {
		if _, err := q.Run(ctx, closeFailedScript, map[string]any{"families": batch}, nil); err != nil {
			return err
		}
	}
	return nil
}

// ReopenFailed has the failed members of a family count as unfinished, if it is still Retrying, and reports whether it is.
// Each is then to run again, until Underway or Relaunch has dealt with it or it has ended.
func (q *Queue) ReopenFailed(ctx context.Context, family string) (bool, error) {
	for {
		var out struct {
			More     bool `msgpack:"more"`
			Retrying bool `msgpack:"retrying"`
		}
		if _, err := q.Run(ctx, reopenMembersScript, map[string]any{"family": family}, &out); err != nil || !out.More {
			return out.Retrying, err
		}
	}
}

// Underway takes the names of up to MaxBatch members that are on their way, and returns how many are still to run again.
func (q *Queue) Underway(ctx context.Context, family string, names []string) (left int, err error) {
	return q.relaunch(ctx, map[string]any{"family": family, "found": names})
}

// Relaunch launches anew the members that are still to run again.
func (q *Queue) Relaunch(ctx context.Context, family string) error {
	left, err := q.Underway(ctx, family, nil)
	if err != nil || left == 0 {
		return err
	}
	var members []map[string]string
	size := 0
	send := func() {
		left, err = q.relaunch(ctx, map[string]any{"family": family, "members": members})
		members, size = nil, 0
	}
	failure := q.EachMember(ctx, family, 0, func(j *job.Job) bool {
		j.EnqueuedAt = time.Time{} // Its delay and its expiry count afresh.
		body := appendFramed(nil, "", j.Encode())
		members = append(members, map[string]string{"name": j.Member(), "body": script.Text(body)})
		if size += len(body); len(members) == MaxBatch || size >= MaxBatchBytes {
			send()
		}
		return err == nil && left > 0
	})
	if failure != nil {
		return failure
	}
	if len(members) > 0 {
		send()
	}
	return err
}

func (q *Queue) relaunch(ctx context.Context, args map[string]any) (int, error) {
	var out struct {
		Left int `msgpack:"left"`
	}
	_, err := q.Run(ctx, relaunchScript, args, &out)
	return out.Left, err
}
