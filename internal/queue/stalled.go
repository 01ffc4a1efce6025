package queue

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
	"jobd/internal/store"
)

var (
	mendSuspendedScript = loadScript("mend_suspended")
	sightedScript       = loadScript("sighted")
)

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

// StalledFamilies lists the families to which nothing has happened for a while, and that have not been searched for lately.
func (q *Queue) StalledFamilies(ctx context.Context, pause time.Duration) ([]Family, error) {
	ids, err := q.Client().ZRangeArgs(ctx, redis.ZRangeArgs{
		Key: q.Companion("families"), ByScore: true, Start: "-inf", Stop: strconv.FormatInt(q.Now().Add(-pause).UnixMilli(), 10), Count: MostFamilies,
	}).Result()
	if err != nil {
		return nil, err
	}
	return q.Families(ctx, ids...)
}

// Sighting is what a search has found of a stalled family.
type Sighting struct {
	ID string `msgpack:"id"`
	// Open is the family's count from before the search.
	Open   int  `msgpack:"open"`
	Parent bool `msgpack:"parent"`
	// Members says that one of its members was found, or that none was expected.
	Members bool `msgpack:"members"`
}

// Sighted records a search. Once several in a row have missed a family's parent, the family is closed. Once they have
// missed all of its unfinished members, those count as cancelled. It returns how many families met either fate.
func (q *Queue) Sighted(ctx context.Context, sightings []Sighting, pause time.Duration) (closed, deserted int, err error) {
	for batch := range slices.Chunk(sightings, familyBatch) {
		var out struct {
			Closed   int      `msgpack:"closed"`
			Deserted []string `msgpack:"deserted"`
		}
		_, failure := q.Run(ctx, sightedScript, map[string]any{"families": batch, "pause_ms": pause.Milliseconds()}, &out)
		for _, family := range out.Deserted {
			failure = errors.Join(failure, q.giveUpMembers(ctx, family))
		}
		closed, deserted, err = closed+out.Closed, deserted+len(out.Deserted), errors.Join(err, failure)
	}
	return closed, deserted, err
}

// giveUpMembers records each unfinished member of a family as cancelled.
func (q *Queue) giveUpMembers(ctx context.Context, family string) error {
	var members []*job.Job
	var failure error
	err := q.EachMember(ctx, family, 0, func(j *job.Job) bool {
		members = append(members, &job.Job{ID: j.ID, Queue: j.Queue, Workflow: j.Workflow, Bookkeeping: j.Bookkeeping})
		if len(members) == MaxBatch {
			failure, members = q.giveUp(ctx, family, members), nil
		}
		return failure == nil
	})
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	return q.giveUp(ctx, family, members)
}

func (q *Queue) giveUp(ctx context.Context, family string, members []*job.Job) error {
	p := &push{WriteID: store.WriteID{Token: job.NewRef()}, decided: time.Now(), ttl: markerTTL, forced: true}
	names := make([]string, len(members))
	for i, j := range members {
		names[i] = j.Member()
	}
	open, err := q.OpenMembers(ctx, family, names)
	if err != nil {
		return err
	}
	for _, j := range members {
		if open[j.Member()] {
			p.ends.add((&Report{Job: j, Outcome: job.Cancelled}).memberEnd())
		}
	}
	return q.push(ctx, p)
}

// OpenMembers returns those of the named members whose end their family has not recorded.
func (q *Queue) OpenMembers(ctx context.Context, family string, names []string) (map[string]bool, error) {
	open := map[string]bool{}
	for len(names) > 0 {
		count := min(len(names), MaxBatch)
		records, err := q.readRecords(ctx, map[string]any{"family": family, "names": names[:count], "count": count})
		if err != nil {
			return nil, err
		}
		for i, record := range records {
			if len(record) == 0 {
				open[names[i]] = true
			}
		}
		names = names[len(records):]
	}
	return open, nil
}
