package queue

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/vmihailenco/msgpack/v5"

	"jobd/internal/job"
)

// Phase is how far a family has got.
type Phase string

// The phases.
const (
	// Spawning means that the parent's run is still adding children.
	Spawning Phase = "spawning"
	Waiting  Phase = "waiting"
	// Ended means that the parent has been let run. The family no longer changes.
	Ended Phase = "ended"
	// Failed means that the parent has gone dead for its children's failure.
	Failed Phase = "failed"
	// Retrying means that such a parent has been retried, and that its failed members have yet to be.
	Retrying Phase = "retrying"
	// Cancelling means that the parent has no more use for members that are still unfinished.
	Cancelling Phase = "cancelling"
)

// Family is the record of one wait for children. lua/lib/family.lua describes its keys.
type Family struct {
	ID string
	// Parent is the ref of the job that waits.
	Parent string
	Phase  Phase
	// Children is how many there are. One has Ended once its stages have, and has Failed if any of them has not succeeded.
	Children, Ended, Failed int
	// Open is how many members have not ended, and Unlaunched how many of those have not been sent to their queues.
	Open, Unlaunched int
	// Queues has every queue that a member was meant for.
	Queues []string
}

// Families reads the families with these ids. One that does not exist has no Phase.
func (q *Queue) Families(ctx context.Context, ids ...string) (all []Family, err error) {
	for batch := range slices.Chunk(ids, MaxBatch) {
		families, err := q.readFamilies(ctx, batch)
		if err != nil {
			return nil, err
		}
		all = append(all, families...)
	}
	return all, nil
}

func (q *Queue) readFamilies(ctx context.Context, ids []string) ([]Family, error) {
	pipe, replies := q.Client().Pipeline(), make([]*redis.MapStringStringCmd, len(ids))
	for i, id := range ids {
		replies[i] = pipe.HGetAll(ctx, q.Companion("family:"+id))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return nil, fmt.Errorf("read a family in queue %s: %w", q.name, err)
	}
	families := make([]Family, len(ids))
	for i, reply := range replies {
		fields := reply.Val()
		f := &families[i]
		if f.ID = ids[i]; fields["state"] != "" {
			var tolerant bool
			state := msgpack.NewDecoder(strings.NewReader(fields["state"])) // It is what save_family has packed.
			if err := state.DecodeMulti(&f.Phase, &f.Parent, &tolerant, &f.Children, &f.Ended, &f.Failed, &f.Open, &f.Unlaunched); err != nil {
				return nil, fmt.Errorf("read %s: %w", q.Companion("family:"+f.ID), err)
			}
		}
		for field := range fields {
			if name, ok := strings.CutPrefix(field, "queue:"); ok {
				f.Queues = append(f.Queues, name)
			}
		}
	}
	return families, nil
}

// FailedChildren lists the indexes of a family's first children that have failed, up to so many.
func (q *Queue) FailedChildren(ctx context.Context, family string, most int) (children []int, err error) {
	members, err := q.Client().ZRangeWithScores(ctx, q.Companion("failed:"+family), 0, int64(most)-1).Result()
	for _, member := range members {
		if child := int(member.Score); len(children) == 0 || children[len(children)-1] != child {
			children = append(children, child)
		}
	}
	return children, err
}

// EachMember calls visit with a family's members as they were launched, until it returns false:
// the children in their order, from about the given index on, and then the stages.
func (q *Queue) EachMember(ctx context.Context, family string, fromChild int, visit func(*job.Job) bool) error {
	index, err := q.batchOf(ctx, family, fromChild)
	for found, more := true, true; err == nil && found && more; index++ {
		found, err = q.visitBatch(ctx, family, index, func(j *job.Job) { more = more && visit(j) })
	}
	return err
}

// batchOf returns the index of the batch that has a child. Large children make short batches, so it
// has to search. Its steps double and then halve, so that the usual case takes one read.
func (q *Queue) batchOf(ctx context.Context, family string, child int) (int, error) {
	// No batch has more than MaxBatch children, so none before this one has the child.
	index := child / MaxBatch
	for step, growing := 1, true; step > 0 && child > 0; {
		isPast := true // Stages come after every child.
		_, err := q.visitBatch(ctx, family, index+step, func(j *job.Job) {
			isPast = isPast && (j.Parent == nil || j.Parent.Child > child || j.Ref != job.ChildRef(family, j.Parent.Child))
		})
		if err != nil {
			return 0, err
		}
		if !isPast {
			index += step
		}
		if growing = growing && !isPast; growing {
			step *= 2
		} else {
			step /= 2
		}
	}
	return index, nil
}

// visitBatch shows the members of one batch, and reports whether the family has that batch.
func (q *Queue) visitBatch(ctx context.Context, family string, index int, show func(*job.Job)) (bool, error) {
	batches, err := q.Client().LRange(ctx, q.Companion("members:"+family), int64(index), int64(index)).Result()
	if err != nil || len(batches) == 0 {
		return false, err
	}
	return true, batchVisitor{entry: func(entry []byte) { show(job.Describe(entry).Job) }, child: show}.visit([]byte(batches[0]), true)
}
