package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobd/internal/job"
)

const (
	// pushWindow is how long after it was decided a push may still take effect.
	pushWindow = 30 * time.Second
	// markerTTL is how long a push's marker stays once nothing will send the push
	// anew. It is well over pushWindow.
	markerTTL = 2 * time.Minute
	// enqueuePatience is how long Enqueue tries to learn the fate of a push.
	enqueuePatience = 15 * time.Second
)

// ErrInDoubt means that an enqueue got no answer.
var ErrInDoubt = errors.New("no answer from Redis, so the job may or may not be stored")

var errLate = errors.New("the push reached Redis too late")

// push is a batch of entries that a queue accepts once.
type push struct {
	token   string
	decided time.Time // by the host's clock
	ttl     time.Duration
	forced  bool
	entries deliveries
	events  []any
	// checked are entries that may be duplicates. holders then says, for each, of which ref.
	checked []any
	holders []string
}

func (q *Queue) push(ctx context.Context, p *push) error {
	deadline := q.Now().Add(pushWindow - time.Since(p.decided))
	r, err := q.call(ctx, pushScript, p.entries.appendTo(args{p.token, deadline.UnixMilli(), p.ttl.Milliseconds(), p.forced, q.store.source}).section(p.events).section(p.checked)...)
	if err != nil {
		return err
	}
	q.clock.observe(r.time(1))
	if r.text(0) == "late" {
		return errLate
	}
	if p.checked != nil {
		p.holders = strings.Split(r.text(2), ",")
	}
	return nil
}

// Enqueue adds jobs to the queue, all or none, and gives each its ref. One that
// is dropped for its unique value gets DuplicateOf. A lost
// reply or a failover adds none twice. After ErrUnreplicated the jobs are in the
// queue. The caller keeps a batch within MaxBatch and about MaxBatchBytes.
func (q *Queue) Enqueue(ctx context.Context, jobs ...*job.Job) error {
	p := &push{token: job.NewRef(), decided: time.Now(), ttl: markerTTL}
	now := q.Now().Truncate(time.Millisecond)
	anyUnique := slices.ContainsFunc(jobs, func(j *job.Job) bool { return j.Unique != "" })
	for _, j := range jobs {
		if j.Ref == "" {
			j.Ref = job.NewRef()
		}
		j.Anchor(now)
		d := Delivery{To: Waiting, Entry: j.Encode(), At: j.NotBefore()}
		if len(d.Entry) > job.MaxSize {
			return fmt.Errorf("the job is %d bytes and the limit is %d: store the data elsewhere and pass its address", len(d.Entry), job.MaxSize)
		}
		if d.At.After(now) {
			d.To = Scheduled
		}
		if !anyUnique {
			p.entries.add(&d)
			continue
		}
		var score []byte
		if d.To == Scheduled {
			score = job.AppendTime(nil, d.At)
		}
		p.checked = append(appendUnique(p.checked, j, now), score, d.Entry, appendEventData(nil, &Settlement{Job: j, Outcome: job.Duplicate}))
	}

	err := q.insist(ctx, p)
	for i, holder := range p.holders {
		jobs[i].DuplicateOf = holder
	}
	return err
}

// insist repeats a push until its fate is known.
func (q *Queue) insist(ctx context.Context, p *push) error {
	for doubt := false; ; doubt = true {
		err := q.push(ctx, p)
		switch {
		case err == nil:
			err = q.replicate(ctx, p)
		case Full(err): // the script looks for the marker before it writes
			return err
		case !doubt && !Transient(err) && !errors.Is(err, errLate):
			return err
		}
		if err == nil || errors.Is(err, ErrUnreplicated) {
			if !doubt {
				q.store.client.Unlink(ctx, q.companion("sent:"+p.token)) // no copy of the call is on its way
			}
			return err
		}
		if time.Since(p.decided) > enqueuePatience || ctx.Err() != nil {
			return fmt.Errorf("%w: %w", ErrInDoubt, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
