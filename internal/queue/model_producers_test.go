package queue_test

import (
	"fmt"
	"io"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/scheduler"
	"jobd/internal/trigger"
)

// modelProducers is the state of the ways in which the model's jobs arrive.
type modelProducers struct {
	jobs     int
	ticks    []*job.Job        // the template of each tick so far
	unacked  []trigger.Message // of the stream
	batch    *trigger.ChannelBatch
	batchIDs []string
}

func (m *model) pick(choices ...string) string { return choices[m.rng.IntN(len(choices))] }

func (m *model) newID() string {
	m.jobs++
	return fmt.Sprintf("job%dx", m.jobs)
}

func (m *model) newJob() *job.Job {
	return &job.Job{
		ID: m.newID(), Queue: "work", Key: m.pick("", "one", "two", "2", "ordered"),
		Unique: m.pick("", "", "", "u", "v"), Cache: m.pick("", "", "c"),
		Debounce: m.pick("", "", "", "d", "e"), Priority: []int{0, 0, 0, 5, 1, -1}[m.rng.IntN(6)],
	}
}

// pushBare adds a job as another program does.
func (m *model) pushBare() {
	j := m.newJob()
	m.stored[j.ID] = true
	if m.rng.IntN(3) == 0 {
		m.direct.ZAdd(m.Context(), m.Store.Shared().Key(), redis.Z{Score: 1, Member: j.Encode()})
	} else {
		m.direct.LPush(m.Context(), m.Q.Key(), j.Encode())
	}
}

func (m *model) enqueue() {
	jobs := []*job.Job{m.newJob(), m.newJob()}[:1+m.rng.IntN(2)]
	require.NoError(m, queue.New(m.Store.ForRequests(), "work").Enqueue(m.Context(), jobs...))
	for _, j := range jobs {
		m.stored[j.ID] = true
	}
}

// tick sends a new tick, or one of the latest again, as a leader that has just taken over does.
func (m *model) tick() {
	n := max(0, len(m.ticks)-m.rng.IntN(3))
	isNew := n == len(m.ticks)
	if isNew {
		m.ticks = append(m.ticks, &job.Job{ID: m.newID()})
	}
	e := m.CronEntry("@every 1s")
	e.Template, e.AllowOverlap = *m.ticks[n], n%2 == 0
	ticked, err := scheduler.Tick(m.Context(), m.Q, e, time.Unix(1e9+int64(n), 0))
	if m.inDoubt[e.Template.ID] = true; ticked.Enqueued || err == nil && isNew && e.AllowOverlap {
		m.stored[e.Template.ID] = true
	}
}

func (m *model) newMessage() trigger.Message {
	id := m.newID()
	m.inDoubt[id] = true
	return trigger.Message{EntryID: fmt.Sprint(m.jobs, "-0"), JobID: id, Body: []byte("1")}
}

// readStream takes a new entry together with those that were never acknowledged.
func (m *model) readStream() {
	m.unacked = append(m.unacked, m.newMessage())
	_ = trigger.StreamTarget{Queue: m.Q, Stream: "s"}.Enqueue(m.Context(), m.unacked, time.Now(), func() error {
		for _, entry := range m.unacked {
			m.stored[entry.JobID] = true
		}
		if m.rng.IntN(3) == 0 {
			return io.EOF
		}
		m.unacked = nil
		return nil
	})
}

// readChannel sends the last batch again if it failed, and otherwise a new one.
func (m *model) readChannel() {
	if m.batch == nil {
		messages := []trigger.Message{m.newMessage(), m.newMessage()}
		m.batch, m.batchIDs = trigger.NewChannelBatch(m.Q, messages), []string{messages[0].JobID, messages[1].JobID}
	}
	if m.batch.Send(m.Context()) == nil {
		m.batch = nil
		for _, id := range m.batchIDs {
			m.stored[id] = true
		}
	}
}
