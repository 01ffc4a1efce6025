package queue

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
	"jobd/internal/store/script"
)

// choreTime is how long a chore that has been handed out is hidden. One that takes longer is done twice, which does no harm.
const choreTime = 30 * time.Second

var (
	takeChoresScript    = loadScript("take_chores")
	finishChoresScript  = loadScript("finish_chores")
	reopenMembersScript = loadScript("reopen_members")
	relaunchScript      = loadScript("relaunch")
	mendSuspendedScript = loadScript("mend_suspended")
	sightedScript       = loadScript("sighted")
)

// TakeChores returns families that need a search. Their phase says what for: to cancel their
// members, to retry those, or to revive their dead parent. The caller goes on to call FinishChores.
func (q *Queue) TakeChores(ctx context.Context) ([]Family, error) {
	var out struct {
		Families []string `msgpack:"families"`
	}
	if _, err := q.Run(ctx, takeChoresScript, map[string]any{"hide_ms": choreTime.Milliseconds()}, &out); err != nil || len(out.Families) == 0 {
		return nil, err
	}
	return q.Families(ctx, out.Families...)
}

type sighting struct {
	ID    string `msgpack:"id"`
	Phase Phase  `msgpack:"phase"`
	Found bool   `msgpack:"found"`
}

func sightings(families []Family, found map[string]bool) []sighting {
	all := make([]sighting, len(families))
	for i, f := range families {
		all[i] = sighting{f.ID, f.Phase, found[f.ID]}
	}
	return all
}

// FinishChores takes the families that TakeChores gave, and those of them whose members were found. With failed, they are due again soon.
func (q *Queue) FinishChores(ctx context.Context, families []Family, found map[string]bool, failed bool) error {
	_, err := q.Run(ctx, finishChoresScript, map[string]any{"families": sightings(families, found), "failed": failed}, nil)
	return err
}

// ReopenFailed has the failed members of a family that is Retrying count as unfinished.
// Each is then to run again, until Underway or Relaunch has dealt with it or it has ended.
func (q *Queue) ReopenFailed(ctx context.Context, family string) error {
	for {
		var out struct {
			More bool `msgpack:"more"`
		}
		if _, err := q.Run(ctx, reopenMembersScript, map[string]any{"family": family}, &out); err != nil || !out.More {
			return err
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

// MendSuspended removes what is left of the suspended jobs that another program has deleted.
func (q *Queue) MendSuspended(ctx context.Context) error {
	for rank, mending := 0, false; ; mending = true {
		var out struct {
			More bool `msgpack:"more"`
			Rank int  `msgpack:"rank"`
		}
		if _, err := q.Run(ctx, mendSuspendedScript, map[string]any{"rank": rank, "mending": mending}, &out); err != nil || !out.More {
			return err
		}
		rank = out.Rank
	}
}

// HasWorkflows reports whether the queue has any suspended job or family, or what is left of one.
func (q *Queue) HasWorkflows(ctx context.Context) (bool, error) {
	n, err := q.Client().Exists(ctx, q.Companion("suspended:order"), q.Companion("families")).Result()
	return n > 0, err
}

// UnseenFamilies lists up to so many families whose parent may have been deleted for at least so long.
func (q *Queue) UnseenFamilies(ctx context.Context, unseen time.Duration, most int) ([]string, error) {
	return q.Client().ZRangeArgs(ctx, redis.ZRangeArgs{
		Key: q.Companion("families"), ByScore: true, Start: "-inf", Stop: strconv.FormatInt(q.Now().Add(-unseen).UnixMilli(), 10), Count: int64(most),
	}).Result()
}

// Sighted takes the families that a search was for, and those whose parents it found. It returns how many it has closed.
func (q *Queue) Sighted(ctx context.Context, ids []string, found map[string]bool) (closed int, err error) {
	for batch := range slices.Chunk(ids, MaxBatch/4) {
		families := make([]sighting, len(batch))
		for i, id := range batch {
			families[i] = sighting{ID: id, Found: found[id]}
		}
		var out struct {
			Closed int `msgpack:"closed"`
		}
		if _, err := q.Run(ctx, sightedScript, map[string]any{"families": families}, &out); err != nil {
			return closed, err
		}
		closed += out.Closed
	}
	return closed, nil
}
