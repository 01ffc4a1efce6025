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
)

// unackedMarkerTTL keeps a marker for as long as its batch may sit in an outbox
// with no instance running.
const unackedMarkerTTL = 30 * 24 * time.Hour

// Outbox holds entries on their way to queues in other Cluster slots, which no
// one script can reach. It is a list of batches: a token on a line, then for
// each entry its length on a line and its bytes. A batch leaves only after each
// destination has it, and a destination takes a token once.
type Outbox struct{ slot *slot }

// Outbox is where entries from scheduled:jobs pass.
func (s *Store) Outbox() Outbox { return Outbox{s.shared} }

// Outbox is where the next stages of the queue's jobs pass.
func (q *Queue) Outbox() Outbox { return Outbox{q.slot} }

// appendToBatch adds an entry to a batch, which it starts if need be.
func appendToBatch(batch, entry []byte) []byte {
	if batch == nil {
		batch = []byte(job.NewRef() + "\n")
	}
	return append(append(strconv.AppendInt(batch, int64(len(entry)), 10), '\n'), entry...)
}

// Relay delivers the batches that are in the outbox. Any number of instances may
// do so at once. A batch that a queue refuses goes to the back, and holds up no other.
func (o Outbox) Relay(ctx context.Context) error {
	n, err := o.slot.store.client.LLen(ctx, o.slot.companion("outbox")).Result()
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
	store, read := o.slot.store, time.Now()
	batch, err := o.batch(ctx, 0)
	if errors.Is(err, redis.Nil) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	header, body, _ := bytes.Cut(batch, []byte("\n"))
	token := string(header)

	byQueue, refused := sortBatch(body, o.slot.Now())
	for name, p := range byQueue {
		q := store.Queue(name)
		p.token, p.decided, p.ttl, p.forced = token, read, unackedMarkerTTL, true
		err := q.push(ctx, p)
		if errors.Is(err, errLate) {
			err = q.push(ctx, p) // the reply has shown that node's clock
		}
		if err == nil {
			err = q.replicateCrossing(ctx, p)
		}
		if err != nil {
			refused = fmt.Errorf("deliver to queue %s: %w", name, err)
		}
	}
	removed, err := o.ack(ctx, token, refused == nil)
	if err != nil || refused != nil {
		return err == nil && !Transient(refused), errors.Join(refused, err)
	}
	if removed {
		for name := range byQueue {
			store.Queue(name).shortenMarkers(ctx, token)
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
func addressed(entry []byte, now time.Time) (string, enqueueItem) {
	dead := func(raw []byte, reason error) enqueueItem {
		wrapper := job.Malformed(raw, job.NewRef(), reason, now)
		return deadItem(wrapper, job.Describe(wrapper).Job)
	}
	if s, ok := readStandIn(entry); ok {
		return queueOf(entry), dead(s.head, errors.New(s.reason()+". The entry stays in scheduled:jobs, never due, until it is cancelled"))
	}
	j, err := job.Parse(entry)
	if err != nil {
		return job.QueueOf(entry), dead(entry, err)
	}
	return cmp.Or(j.Queue, job.DefaultQueue), entryItem(entry)
}
