package queue

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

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
func (q *Queue) Families(ctx context.Context, ids ...string) ([]Family, error) {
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
		count := func(name string) int {
			n, _ := strconv.Atoi(fields[name]) // A script wrote it.
			return n
		}
		families[i] = Family{
			ID: ids[i], Parent: fields["parent"], Phase: Phase(fields["phase"]),
			Children: count("children"), Ended: count("ended"), Failed: count("failed"), Open: count("open"), Unlaunched: count("unlaunched"),
		}
		for field := range fields {
			if name, ok := strings.CutPrefix(field, "queue:"); ok {
				families[i].Queues = append(families[i].Queues, name)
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
	// No batch has more than MaxBatch children, so none before this one has the child.
	for index, more := int64(fromChild/MaxBatch), true; more; index++ {
		batches, err := q.Client().LRange(ctx, q.Companion("members:"+family), index, index).Result()
		if err != nil || len(batches) == 0 {
			return err
		}
		show := func(j *job.Job) { more = more && visit(j) }
		parts := strings.SplitN(batches[0], " ", 3) // The count and the size come first.
		err = batchVisitor{entry: func(entry []byte) { show(job.Describe(entry).Job) }, child: show}.visit([]byte(parts[len(parts)-1]), true)
		if err != nil {
			return err
		}
	}
	return nil
}
