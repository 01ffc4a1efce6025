package process

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"jobd/internal/handler"
	"jobd/internal/job"
)

// maxSearches bounds the objects that are tried in a garbled line, to keep the time linear.
const maxSearches = 64

var (
	// lastMembers matches the plain members that close an object, as those after a long result.
	lastMembers = regexp.MustCompile(`(?:,\s*"\w+"\s*:\s*(?:[\w.+-]+|"[^"\\]*")\s*)*}\s*$`)
	// bareWord matches a value such as NaN or undefined, over which gjson would skip into the next member.
	bareWord = regexp.MustCompile(`":\s*[A-Za-z]\w*`)
	// resultName matches up to the value of a result that the line's cut left open.
	resultName = regexp.MustCompile(`^[\s,{]*"result"\s*:\s*`)
)

func appendJob(dst []byte, seq uint64, queue string, j *job.Job) []byte {
	return handler.Envelope{Queue: queue, Job: j}.AppendLine(dst, seq)
}

// reply is a worker's word on one job.
type reply struct {
	seq    uint64
	result handler.Result
}

// message holds the raw top-level members of an object from a worker.
type message struct {
	seq, ok, result, failure, permanent, unavailable, retryAfter, ready string
}

// read takes the members of the object at the start of text, as far as they make
// sense, and returns where the last one ends. It does not recurse.
func (m *message) read(text string) (end int) {
	gjson.Parse(text).ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "seq":
			m.seq = value.Raw
		case "ok":
			m.ok = value.Raw
		case "result":
			m.result = value.Raw
		case "error":
			m.failure = value.Raw
		case "permanent":
			m.permanent = value.Raw
		case "unavailable":
			m.unavailable = value.Raw
		case "retry_after":
			m.retryAfter = value.Raw
		case "ready":
			m.ready = value.Raw
		}
		end = min(value.Index+len(value.Raw), len(text))
		return !strings.HasPrefix(strings.TrimLeft(text[end:], " \t"), "}")
	})
	return end
}

// answers returns the seq that the message is a reply to. A log line that merely
// has a seq, such as the job's own line printed back, is no reply.
func (m *message) answers() (seq uint64, ok bool) {
	if m.seq == "" || m.ok == "" && m.result == "" && m.failure == "" {
		return 0, false
	}
	// Some languages have only floats, or only strings.
	seq, err := strconv.ParseUint(strings.TrimSuffix(strings.Trim(m.seq, `"`), ".0"), 10, 64)
	return seq, err == nil
}

func (m *message) outcome() handler.Result {
	switch m.ok {
	case "true":
		return handler.Success([]byte(m.result))
	case "false":
	default:
		return handler.Failure(handler.Failed, `the worker's reply needs "ok":true or "ok":false`, gjson.Parse(m.failure).String())
	}
	reason := cmp.Or(strings.TrimSpace(gjson.Parse(m.failure).String()), `the worker answered "ok":false with no "error"`)
	if m.permanent == "true" {
		return handler.Failure(handler.Rejected, "", reason)
	}
	status := handler.Failed
	if m.unavailable == "true" {
		status = handler.Unavailable
	}
	result := handler.Failure(status, "", reason)
	if wait := gjson.Parse(m.retryAfter); wait.Type != gjson.Null {
		var err error
		if result.RetryAfter, err = job.ParseDuration(wait.String()); err != nil {
			return handler.Failure(status, `ignored "retry_after" (`+err.Error()+")", reason)
		}
	}
	return result
}

// parseLine appends a line's replies, and reports whether it is the ready line.
// The line is as readLines gives it.
func parseLine(replies []reply, head, tail []byte) (_ []reply, ready bool) {
	head = bytes.TrimSpace(bytes.TrimPrefix(head, []byte("\uFEFF")))
	text := string(head)
	var m message
	switch {
	case !strings.HasPrefix(text, "{"), tail == nil && !json.Valid(head):
		found := parseGarbled(replies, text, string(tail))
		if len(found) == len(replies) && !strings.Contains(text, `{"`) {
			// The stray text in front may be what made the line too long.
			found = parseGarbled(replies, string(tail), "")
		}
		return found, false
	case tail != nil:
		m.readLong(text, string(tail))
	default:
		m.read(text)
	}
	seq, ok := m.answers()
	if !ok {
		return replies, m.ready == "true"
	}
	return append(replies, reply{seq, m.outcome()}), false
}

// readLong reads a message whose middle is missing. Its seq may be at either end.
func (m *message) readLong(head, tail string) {
	rest := head[m.read(head):]
	if name := resultName.FindString(rest); name != "" {
		m.result = rest[len(name):]
	}
	members := lastMembers.FindString(tail)
	m.read("{" + strings.TrimPrefix(members, ","))
	if !gjson.Parse(m.failure).Exists() || len(m.failure) > handler.MaxResult {
		m.failure = string(job.AppendString(nil, strings.TrimSuffix(strings.TrimSuffix(tail, members), `"`)))
	}
	if m.ok == "" {
		m.seq = "" // with so much missing, only "ok" shows that this is a reply
	}
}

// parseGarbled fails the jobs whose replies show in a line that is not JSON.
// Nothing in such a line is trusted to mean success.
func parseGarbled(replies []reply, text, tail string) []reply {
	text = bareWord.ReplaceAllLiteralString(text, `":0`)
	for range maxSearches {
		start := strings.Index(text, `{`)
		if start < 0 {
			break
		}
		text = text[start:]
		if !strings.HasPrefix(strings.TrimLeft(text[1:], " \t"), `"`) {
			text = text[1:]
			continue
		}
		var m message
		end := m.read(text)
		if tail != "" && m.seq == "" {
			m.readLong(text, tail)
		}
		if seq, ok := m.answers(); ok && m.ok != "" {
			replies = append(replies, reply{seq, handler.Failure(handler.Failed,
				"the worker's reply is not a line of valid JSON: print anything else to stderr, and send no NaN or Infinity", "")})
		}
		// What is nested in the object is data, however much it looks like a reply.
		text = text[max(end, 1):]
	}
	return replies
}
