package queue

import (
	"context"
	"regexp"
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

// Message is what a trigger has received.
type Message struct {
	// EntryID is a stream entry's id, and JobID the id of its job. A channel's message has neither.
	EntryID, JobID string
	// Body is the payload, on one line. With a Fault it is the original bytes, for the dead list.
	Body  []byte
	Fault error
}

func (m *Message) item(now time.Time) enqueueItem {
	j := &job.Job{ID: m.JobID, Payload: m.Body, EnqueuedAt: now.Truncate(time.Millisecond)}
	j.Ref = job.NewRef()
	if m.Fault == nil {
		return jobItem(j, now)
	}
	j.LastError = m.Fault.Error()
	return deadItem(job.Malformed(m.Body, j.Ref, m.Fault, now), j)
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
		p.push.items = append(p.push.items, messages[i].item(q.Now()))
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
