package queue

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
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
// destination has it, and a destination takes a token once.
type Outbox struct{ group *store.KeyGroup }

// SharedOutbox is where entries from scheduled:jobs pass.
func SharedOutbox(db *store.Store) Outbox { return Outbox{db.Shared()} }

// Outbox is where the next stages of the queue's jobs pass.
func (q *Queue) Outbox() Outbox { return Outbox{q.KeyGroup} }

// Relay delivers the batches that are in the outbox. Any number of instances may
// do so at once. A batch that a queue refuses goes to the back, and holds up no other.
func (o Outbox) Relay(ctx context.Context) error {
	n, err := o.group.Client().LLen(ctx, o.group.Companion("outbox")).Result()
	for ; n > 0; n-- {
		more, failure := o.relayFirst(ctx)
		if failure != nil {
			err = failure
		}
		if !more {
			break
		}
	}
	return err
}

func (o Outbox) relayFirst(ctx context.Context) (more bool, err error) {
	db, read := o.group.Store(), time.Now()
	batch, err := o.batch(ctx, 0)
	if errors.Is(err, redis.Nil) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	header, body, _ := bytes.Cut(batch, []byte("\n"))
	token := string(header)

	byQueue, refused := sortBatch(body, o.group.Now())
	var markers []string
	for name, p := range byQueue {
		q := New(db, name)
		if !db.Cluster() { // There, the marker is in another Cluster slot, and ReplicateCrossing stands in.
			markers = append(markers, q.Companion("sent:"+token))
		}
		p.Token, p.decided, p.ttl, p.forced = token, read, UnackedMarkerTTL, true
		err := q.push(ctx, p)
		if errors.Is(err, ErrLate) {
			err = q.push(ctx, p) // the reply has shown that node's clock
		}
		if err == nil {
			err = q.ReplicateCrossing(ctx, p.WriteID)
		}
		if err != nil {
			refused = fmt.Errorf("deliver to queue %s: %w", name, err)
		}
	}
	removed, err := o.ack(ctx, token, refused == nil, markers)
	if err != nil || refused != nil {
		return err == nil && !store.Transient(refused), errors.Join(refused, err)
	}
	if removed {
		for name := range byQueue {
			New(db, name).ShortenMarkers(ctx, token)
		}
	}
	return true, nil
}

// sortBatch groups a batch's entries by the queue that each names.
func sortBatch(body []byte, now time.Time) (map[string]*push, error) {
	byQueue := map[string]*push{}
	for len(body) > 0 {
		entry, rest, ok := cutBatch(body)
		if !ok {
			return nil, errors.New("a batch in the outbox is damaged")
		}
		body = rest
		name, item := addressed(entry, now)
		if byQueue[name] == nil {
			byQueue[name] = &push{}
		}
		byQueue[name].items = append(byQueue[name].items, item)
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
	for entry, rest, ok := cutBatch(body); ok; entry, rest, ok = cutBatch(rest) {
		if NameFromEntry(entry) == q.name {
			if err := visit(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// batch reads the batch at an index. The error is redis.Nil if there is none.
func (o Outbox) batch(ctx context.Context, index int64) ([]byte, error) {
	entries, err := o.group.Run(ctx, batchScript, map[string]any{"index": index, "shared": o.group == o.group.Store().Shared()}, nil)
	if err != nil || len(entries) == 0 {
		return nil, cmp.Or(err, error(redis.Nil))
	}
	return entries[0], nil
}

// cutBatch takes the first entry off a batch's body.
func cutBatch(body []byte) (entry, rest []byte, ok bool) {
	line, rest, _ := bytes.Cut(body, []byte("\n"))
	size, err := strconv.Atoi(string(line))
	if err != nil || size < 0 || size > len(rest) {
		return nil, nil, false
	}
	return rest[:size], rest[size:], true
}
