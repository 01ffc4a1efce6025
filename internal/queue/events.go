package queue

import (
	"context"
	"os"
	"regexp"
	"strconv"
	"strings"

	"jobd/internal/job"
)

// maxEventError bounds the error in an event, and so the size of the stream.
const maxEventError = 1 << 10

// EventsChannel is where the queue's events are published. It is spelled alike on every topology.
func (q *Queue) EventsChannel() string { return q.key + ":events" }

// EventsStream is where the queue's latest events are kept.
func (q *Queue) EventsStream() string { return q.companion("events") }

// SetHistory sets how many events the stream keeps, for everyone who adds to it. 0 is none.
func (q *Queue) SetHistory(ctx context.Context, events int) error {
	return q.force(ctx, "state", "HSET", "history", events)
}

// HistoryOff reports whether the queue's events are only published, and not kept.
func (q *Queue) HistoryOff(ctx context.Context) (bool, error) {
	history, err := q.store.client.HMGet(ctx, q.companion("state"), "history").Result()
	return err == nil && history[0] == "0", err
}

var unfit = regexp.MustCompile(`[^A-Za-z0-9_.-]`)

// ProcessName is this process's host and id, in characters that need no escaping
// in a key or an event. It is the source of what the process does outside a lease.
func ProcessName() string {
	host, _ := os.Hostname() // only a label
	return unfit.ReplaceAllString(host, "_") + "-" + strconv.Itoa(os.Getpid())
}

// appendEventData describes an outcome. It never holds the payload or the result.
func appendEventData(b []byte, s *Report) []byte {
	j := s.Job
	b = job.AppendString(append(b, `{"id":`...), j.Name())
	b = job.AppendString(append(b, `,"ref":`...), j.Ref)
	if j.Type != "" {
		b = job.AppendString(append(b, `,"type":`...), j.Type)
	}
	if j.Key != "" {
		b = job.AppendString(append(b, `,"key":`...), j.Key)
	}
	b = strconv.AppendInt(append(b, `,"attempt":`...), int64(j.Attempts), 10)
	b = strconv.AppendFloat(append(b, `,"duration":`...), float64(s.Took.Microseconds())/1e6, 'f', -1, 64)
	if s.Outcome == job.Dead || !s.Outcome.Ends() {
		text := j.LastError[max(0, len(j.LastError)-maxEventError):]
		b = job.AppendString(append(b, `,"error":`...), strings.ToValidUTF8(text, ""))
	}
	return append(b, '}')
}
