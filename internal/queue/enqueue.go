package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/redis/go-redis/v9"

	"jobd/internal/actor"
	"jobd/internal/job"
	"jobd/internal/sleep"
	"jobd/internal/store"
	"jobd/internal/store/script"
)

// enqueuePatience is how long Enqueue tries to learn whether its jobs are stored.
const enqueuePatience = 15 * time.Second

// ErrInDoubt means that an enqueue got no answer.
var ErrInDoubt = errors.New("no answer from Redis, so the job may or may not be stored")

// EnqueueItem is one job on its way into a queue. lua/lib/enqueue.lua describes the fields.
type EnqueueItem struct {
	Entry  string       `msgpack:"entry"`
	Later  *Schedule    `msgpack:"later,omitempty"`
	Unique *uniqueValue `msgpack:"unique,omitempty"`
	Dead   bool         `msgpack:"dead,omitempty"`
	Event  string       `msgpack:"event,omitempty"`
}

// JobItem is the item for a job that has its ref, and whose times are anchored.
func JobItem(j *job.Job, now time.Time) EnqueueItem {
	var item EnqueueItem
	// A debounced job takes effect when it is read, behind any that were pushed before it.
	j.Read = j.Debounce == "" && j.Signal == "" && takesEffectOnArrival(j)
	if j.NotBefore().After(now) && j.Debounce == "" {
		item.Later = new(ScheduleJob(j, j.NotBefore()))
	} else {
		item.Entry = script.Text(j.Encode())
	}
	if j.Unique != "" {
		item.Unique = uniqueOf(j, now)
		item.Event = script.Text(appendEventData(nil, &Report{Job: j, Outcome: job.Duplicate}))
	}
	return item
}

// Size is the length of the item's entry.
func (item *EnqueueItem) Size() int {
	if item.Later != nil {
		return len(item.Later.Entry)
	}
	return len(item.Entry)
}

// entryItem is the item for an entry that goes to the back of the queue as it is.
func entryItem(entry []byte) EnqueueItem { return EnqueueItem{Entry: script.Text(entry)} }

// DeadItem is the item for an entry that goes to the dead list. Its event describes j.
func DeadItem(entry []byte, j *job.Job) EnqueueItem {
	event := appendEventData(nil, &Report{Job: j, Outcome: job.Dead})
	return EnqueueItem{Entry: script.Text(entry), Dead: true, Event: script.Text(event)}
}

// Enqueue adds jobs to the queue, all or none, and gives each its ref. One that is dropped
// for its unique value gets DuplicateOf. A lost reply, a late call or a failover adds none
// twice. After ErrUnreplicated the jobs are in the queue, after ErrInDoubt they may be, and
// after any other error they are not. The caller keeps a batch within MaxBatch and about
// MaxBatchBytes. Enqueues that run at the same time may share a call: see joint.go.
func (q *Queue) Enqueue(ctx context.Context, jobs ...*job.Job) error {
	return q.enqueue(ctx, jobs, q.pushJointly)
}

// enqueue has send store the jobs' items. That returns the ref that each duplicates, or nil if none was dropped.
func (q *Queue) enqueue(ctx context.Context, jobs []*job.Job, send func(context.Context, []EnqueueItem) ([]string, error)) error {
	items := make([]EnqueueItem, len(jobs))
	now := q.Now().Truncate(time.Millisecond)
	for i, j := range jobs {
		if j.Ref == "" {
			j.Ref = job.NewRef()
		}
		if j.Signal != "" {
			j.By = string(actor.From(ctx))
		}
		j.Anchor(now)
		items[i] = JobItem(j, now)
		if size := items[i].Size(); size > job.MaxSize {
			return fmt.Errorf("the job is %d bytes and the limit is %d: store the data elsewhere and pass its address", size, job.MaxSize)
		}
	}

	duplicateOf, err := send(ctx, items)
	for i, ref := range duplicateOf {
		jobs[i].DuplicateOf = ref
	}
	return err
}

// pushItems stores items in a push of their own, and calls tried once its first call has ended.
func (q *Queue) pushItems(ctx context.Context, items []EnqueueItem, tried func()) (duplicateOf []string, _ error) {
	p := &push{WriteID: q.Store().TakeWriteID(), decided: time.Now(), ttl: markerTTL, items: items}
	defer q.Store().ReleaseWriteID(p.WriteID)
	return q.pushUntilKnown(ctx, p, tried)
}

// pushUntilKnown repeats a push until it is known to be stored or refused. It calls tried, if there is one, after the first call.
func (q *Queue) pushUntilKnown(ctx context.Context, p *push, tried func()) (duplicateOf []string, _ error) {
	var (
		err error // of the last try
		// mayBeStored is set once a try has run, or has got no answer and so may yet run.
		mayBeStored, settled bool
	)
	pauses := sleep.Backoff(20*time.Millisecond, 250*time.Millisecond)
	pauses.RandomizationFactor = 0.5
	// Retry's own error may be the context's, which says less than the last try's.
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		if err = q.push(ctx, p); tried != nil {
			tried()
			tried = nil
		}
		if err == nil {
			mayBeStored = true
			err = q.AwaitReplicas(ctx, p.WriteID, p.ttl)
		} else if _, answered := errors.AsType[redis.Error](err); !answered && store.Transient(err) {
			mayBeStored = true
		}
		refused := !mayBeStored && !store.Transient(err) && !errors.Is(err, ErrLate)
		if settled = err == nil || errors.Is(err, store.ErrUnreplicated) || refused; settled || store.Full(err) {
			return struct{}{}, nil
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(enqueuePatience))
	if settled {
		return p.duplicateOf, err
	}
	// A failover may have undone the try that found duplicates.
	return nil, fmt.Errorf("%w: %w", ErrInDoubt, err)
}
