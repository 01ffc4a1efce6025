package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
)

var eventsName = regexp.MustCompile(`^(?:queue:([^:{}]+)|\{queue:([^:{}]+)\}):events$`)

// EventsOf is the queue whose events a channel or stream carries, if there is one.
// The name has no prefix, and may be spelled for any topology.
func EventsOf(name string) (queue string, ok bool) {
	m := eventsName.FindStringSubmatch(name)
	if m == nil {
		return "", false
	}
	return m[1] + m[2], true
}

// Dedicated returns a new client for one caller that blocks, which the caller closes.
func (s *Store) Dedicated() redis.UniversalClient { return s.target.Single() }

var adoptScript = loadScript("adopt")

// AdoptPending moves a stream consumer's pending entries to another consumer, and removes it.
func (s *Store) AdoptPending(ctx context.Context, stream, group, from, to string) error {
	for {
		var r struct {
			Found int `msgpack:"found"`
		}
		_, err := adoptScript.Run(ctx, s.client, []string{stream}, map[string]string{"group": group, "from": from, "to": to}, &r)
		if err != nil || r.Found == 0 {
			return err
		}
	}
}

// Message is what a trigger has received.
type Message struct {
	// EntryID is a stream entry's id, and JobID the id of its job. A channel's message has neither.
	EntryID, JobID string
	// Body is the payload, on one line. With a Fault it is the original bytes, for the dead list.
	Body  []byte
	Fault error
}

func (m *Message) delivery(now time.Time) (d Delivery, event []byte) {
	j := &job.Job{ID: m.JobID, Payload: m.Body, EnqueuedAt: now.Truncate(time.Millisecond)}
	j.Ref = job.NewRef()
	if m.Fault == nil {
		return Delivery{To: Waiting, Entry: j.Encode()}, nil
	}
	j.LastError = m.Fault.Error()
	return Delivery{To: Dead, Entry: job.Malformed(m.Body, j.Ref, m.Fault, now)}, appendEventData(nil, &Settlement{Job: j, Outcome: job.Dead})
}

// Parcel is a batch of a channel's messages, which its queue takes once.
type Parcel struct {
	queue *Queue
	push  push
}

// Parcel makes jobs of messages. The caller keeps them within MaxBatch and about MaxBatchBytes.
func (q *Queue) Parcel(messages []Message) *Parcel {
	p := &Parcel{queue: q, push: push{pushID: q.store.pushIDs.take(), ttl: unackedMarkerTTL}}
	for i := range messages {
		d, event := messages[i].delivery(q.Now())
		p.push.items = append(p.push.items, enqueueItem{Entry: string(d.Entry), Dead: event != nil, Event: string(event)})
	}
	return p
}

// Send may be repeated until it succeeds, and not after that.
func (p *Parcel) Send(ctx context.Context) error {
	p.push.decided = time.Now()
	if err := p.queue.push(ctx, &p.push); err != nil {
		return err
	}
	p.queue.shortenMarkers(ctx, p.push.token)
	p.queue.store.pushIDs.release(p.push.pushID)
	return nil
}

// Intake is a queue's end of a stream. The stream may be in another Cluster slot,
// so each entry leaves a marker here until well after the stream has let go of it.
type Intake struct {
	queue  *Queue
	stream string
}

// Intake returns the queue's end of the stream with that name.
func (q *Queue) Intake(stream string) Intake { return Intake{q, stream} }

// Take adds a job for each entry that has none, and then calls ack. seen is a time
// at or before which the entries were not yet acknowledged; a call that comes long
// after it does nothing. The caller keeps the entries in the stream's order, and
// within MaxBatch and about MaxBatchBytes.
func (in Intake) Take(ctx context.Context, entries []Message, seen time.Time, ack func() error) error {
	q, now := in.queue, in.queue.Now()
	var tokens []string
	var rows []any
	var token string
	for i := range entries {
		// The checksum tells apart entries of a stream that was made anew with the same ids.
		token = fmt.Sprintf("%s:%s:%08x", in.stream, entries[i].EntryID, crc32.ChecksumIEEE(entries[i].Body))
		d, event := entries[i].delivery(now)
		tokens, rows = append(tokens, token), append(rows, token, d.Entry, event)
	}
	deadline := q.Now().Add(pushWindow - time.Since(seen))
	position := sortable(entries[len(entries)-1].EntryID)
	r, err := q.call(ctx, triggerScript, args{deadline.UnixMilli(), unackedMarkerTTL.Milliseconds(), q.store.source, in.bookmark(), position}.section(rows)...)
	if err != nil {
		return err
	}
	q.clock.observe(r.time(1))
	if r.text(0) == "late" {
		return errLate
	}
	if err := q.replicateCrossing(ctx, &push{pushID: pushID{token: cmp.Or(r.text(2), token)}, ttl: unackedMarkerTTL}); err != nil {
		return err
	}
	if err := ack(); err != nil {
		return err
	}
	q.shortenMarkers(ctx, tokens...)
	return nil
}

// Resume is the id after which a new consumer group should start, in a stream whose
// last id is given: the furthest that the queue has had, or else "0".
func (in Intake) Resume(ctx context.Context, lastID string) (string, error) {
	client, key := in.queue.store.client, in.queue.companion(in.bookmark())
	furthest, err := client.Get(ctx, key).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return "0", nil
	case err == nil && furthest > sortable(lastID): // it was another stream of this name
		return "0", client.Unlink(ctx, key).Err()
	}
	return furthest, err
}

func (in Intake) bookmark() string { return "stream:" + in.stream }

// sortable pads a stream id so that ids compare as text. Redis reads it as the same id.
func sortable(id string) string {
	ms, sequence, _ := strings.Cut(id, "-")
	return fmt.Sprintf("%020s-%020s", ms, sequence)
}
