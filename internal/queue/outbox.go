package queue

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
	"jobd/internal/store"
)

// UnackedMarkerTTL keeps a marker for as long as its batch may sit in an outbox
// with no instance running.
const UnackedMarkerTTL = 30 * 24 * time.Hour

// Outbox holds entries on their way to queues in other Cluster slots, which no
// one script can reach. It is a list of batches: a token on a line, then for
// each entry its length on a line and its bytes. A batch leaves only after each
// destination has it, and a destination takes a token once. messages.go has what it carries beside jobs.
type Outbox struct{ group *store.KeyGroup }

// SharedOutbox is where entries from scheduled:jobs pass.
func SharedOutbox(db *store.Store) Outbox { return Outbox{db.Shared()} }

// Outbox is where the next stages of the queue's jobs pass, and their children, and the ends of those that are children.
func (q *Queue) Outbox() Outbox { return Outbox{q.KeyGroup} }

// FilledOutboxes returns those of the outboxes that have batches, in one round trip.
func FilledOutboxes(ctx context.Context, db *store.Store, all []Outbox) (filled []Outbox, _ error) {
	pipe, lengths := db.Client().Pipeline(), make([]*redis.IntCmd, len(all))
	for i, o := range all {
		lengths[i] = pipe.LLen(ctx, o.group.Companion("outbox"))
	}
	_, err := pipe.Exec(ctx)
	for i, o := range all {
		if lengths[i].Val() > 0 {
			filled = append(filled, o)
		}
	}
	return filled, err
}

// relayTime is how long Relay goes on while more keeps coming.
const relayTime = 2 * time.Second

func (o Outbox) isShared() bool { return o.group == o.group.Store().Shared() }

// Relay makes passes until the outbox is empty, or for about relayTime.
func (o Outbox) Relay(ctx context.Context) error {
	for began := time.Now(); ; {
		if p, err := o.Pass(ctx); err != nil || !p.More || time.Since(began) > relayTime {
			return err
		}
	}
}

// Passed is what one pass has done.
type Passed struct {
	// More says that there is more for another pass.
	More bool
	// Jobs and Ends are how many jobs and how many members' ends it has delivered.
	Jobs, Ends int

	// launching has the queues that it has given stages to launch.
	launching []string
}

// Pass delivers the batches that are in the outbox. Any number of instances may do so at once.
// A batch that a queue refuses goes to the back, and holds up no other.
func (o Outbox) Pass(ctx context.Context) (Passed, error) {
	p, err := o.pass(ctx)
	// The stages that follow a member's end leave from its parent's queue. What this leaves there is found by a poll.
	for _, name := range p.launching {
		if q := New(o.group.Store(), name); q.Key() == o.group.Key() {
			p.More = true
		} else {
			err = errors.Join(err, q.Outbox().launch(ctx))
		}
	}
	return p, err
}

// launch makes a few passes that lead to no other queue's outbox.
func (o Outbox) launch(ctx context.Context) (err error) {
	for p, left := (Passed{More: true}), 8; p.More && left > 0 && err == nil; left-- {
		p, err = o.pass(ctx)
	}
	return err
}

// sortBatch groups what a batch holds by the queue that it is for.
func (o Outbox) sortBatch(body []byte) (map[string]*push, error) {
	byQueue, now := map[string]*push{}, o.group.Now()
	to := func(name string) *push {
		if byQueue[name] == nil {
			byQueue[name] = &push{}
		}
		return byQueue[name]
	}
	add := func(name string, item EnqueueItem) { to(name).items = append(to(name).items, item) }
	err := batchVisitor{
		entry: func(entry []byte) { add(addressed(entry, now)) },
		child: func(j *job.Job) { add(j.Queue, entryItem(j.Encode())) },
		end:   func(end memberEnd) { to(end.Queue).ends.add(end) },
	}.visit(body, !o.isShared())
	if err != nil {
		return nil, err
	}
	return byQueue, nil
}

// addressed is the queue that an entry names, and the item that takes it there or to its dead list.
func addressed(entry []byte, now time.Time) (string, EnqueueItem) {
	dead := func(raw []byte, reason error) EnqueueItem {
		wrapper := job.Malformed(raw, job.NewRef(), reason, now)
		return DeadItem(wrapper, job.Describe(wrapper).Job)
	}
	if s, ok := readPlaceholder(entry); ok {
		return NameFromEntry(entry), dead(s.head, errors.New(s.reason()+". The entry stays in scheduled:jobs, never due, until it is cancelled"))
	}
	j, err := job.Parse(entry)
	if err != nil {
		return job.QueueOf(entry), dead(entry, err)
	}
	return cmp.Or(j.Queue, job.DefaultQueue), entryItem(entry)
}

var batchScript = loadScript("batch")

// Undelivered calls visit for the entries that the outbox has yet to deliver to a queue.
func (o Outbox) Undelivered(ctx context.Context, to *Queue, visit func(entry []byte) error) error {
	// From the back, where deliveries do not shift the batches.
	n, err := o.group.Client().LLen(ctx, o.group.Companion("outbox")).Result()
	for i := int64(1); i <= n && err == nil; i++ {
		err = o.eachInBatch(ctx, to, -i, visit)
	}
	if errors.Is(err, redis.Nil) {
		return nil
	}
	return err
}

func (o Outbox) eachInBatch(ctx context.Context, q *Queue, index int64, visit func([]byte) error) error {
	batch, err := o.batch(ctx, index)
	if err != nil {
		return err
	}
	token, body, _ := bytes.Cut(batch, []byte("\n"))
	if delivered, err := q.Client().Exists(ctx, q.Companion("sent:"+string(token))).Result(); err != nil || delivered == 1 {
		return err
	}
	show := func(name string, entry []byte) {
		if name == q.name && err == nil {
			err = visit(entry)
		}
	}
	// A damaged batch is the relay's to report.
	_ = batchVisitor{
		entry: func(entry []byte) { show(NameFromEntry(entry), entry) },
		child: func(j *job.Job) { show(j.Queue, j.Encode()) },
	}.visit(body, !o.isShared())
	return err
}

// batch reads the batch at an index. The error is redis.Nil if there is none.
func (o Outbox) batch(ctx context.Context, index int64) ([]byte, error) {
	entries, err := o.group.Run(ctx, batchScript, map[string]any{"index": index, "shared": o.isShared()}, nil)
	if err != nil || len(entries) == 0 {
		return nil, cmp.Or(err, error(redis.Nil))
	}
	return entries[0], nil
}
