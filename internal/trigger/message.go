package trigger

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"jobd/internal/job"
	"jobd/internal/queue"
)

// maxPayload leaves room in an entry for the job's other fields.
const maxPayload = job.MaxSize - 4<<10

const (
	notText  = "%s is not UTF-8 text: encode binary data, for example as base64"
	tooLarge = "%s makes a payload of over %d bytes: store the data elsewhere and pass its address"
)

// fromChannel keeps a message that is JSON, and makes a string of any other.
func fromChannel(channel, text string) Message {
	what := "a message on the channel " + channel
	if !utf8.ValidString(text) {
		return Message{Body: []byte(text), Fault: fmt.Errorf(notText, what)}
	}
	if len(text) <= maxPayload {
		var compact bytes.Buffer
		if json.Compact(&compact, []byte(text)) == nil {
			return Message{Body: compact.Bytes()}
		}
		if quoted := job.AppendString(nil, text); len(quoted) <= maxPayload {
			return Message{Body: quoted}
		}
	}
	return Message{Body: []byte(text), Fault: fmt.Errorf(tooLarge, what, maxPayload)}
}

// fromStream makes an object of an entry's fields, which are names and values in turn.
func fromStream(stream, id string, fields []string) Message {
	m := Message{EntryID: id, JobID: stream + "@" + id}
	what := "entry " + id + " of the stream " + stream
	if slices.ContainsFunc(fields, func(text string) bool { return !utf8.ValidString(text) }) {
		m.Body, m.Fault = original(fields), fmt.Errorf(notText, what)
		return m
	}
	for i, text := range fields {
		m.Body = append(m.Body, ",:"[i%2])
		if len(m.Body)+len(text) < maxPayload {
			if m.Body = job.AppendString(m.Body, text); len(m.Body) < maxPayload {
				continue
			}
		}
		m.Body, m.Fault = original(fields), fmt.Errorf(tooLarge, what, maxPayload)
		return m
	}
	m.Body[0] = '{'
	m.Body = append(m.Body, '}')
	return m
}

// fromOversized stands for an entry that is too large to fetch. head is its first bytes.
func fromOversized(stream, id string, size int, head string) Message {
	what := fmt.Sprintf("entry %s of the stream %s, which has %d bytes and stays there,", id, stream, size)
	return Message{EntryID: id, JobID: stream + "@" + id, Body: []byte(head), Fault: fmt.Errorf(tooLarge, what, maxPayload)}
}

// original is an entry's fields as Redis sent them, which any bytes survive.
func original(fields []string) []byte {
	raw := fmt.Appendf(nil, "*%d\r\n", len(fields))
	for _, text := range fields {
		raw = fmt.Appendf(raw, "$%d\r\n%s\r\n", len(text), text)
	}
	return raw
}

// batchLen is how many of the first messages one script call may carry.
func batchLen(messages []Message) int {
	size := 0
	for i := range messages {
		if size += len(messages[i].Body); i == queue.MaxBatch || i > 0 && size > queue.MaxBatchBytes {
			return i
		}
	}
	return len(messages)
}
