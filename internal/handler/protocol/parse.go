package protocol

import (
	"bytes"
	"fmt"
	"regexp"

	"jobd/internal/handler"
	"jobd/internal/job"
)

var (
	// lastMembers matches the plain members that close an object, as those after a long error.
	lastMembers = regexp.MustCompile(`"?(?:,\s*"\w+"\s*:\s*(?:[\w.+-]+|"[^"\\]*")\s*)*}\s*$`)
	// resultName matches up to the value of a result that the line's cut left open.
	resultName = regexp.MustCompile(`^[\s,{]*"result"\s*:\s*`)
)

// Parse appends what a line says. That is nothing for ordinary output, and several messages only if it is garbled.
func Parse(messages []Message, line Line) []Message {
	if seq := plainSuccess(line.Head); seq != 0 && line.Tail == nil {
		return append(messages, Message{Seq: seq, Answer: handler.Success(nil)})
	}
	head := trim(line.Head)
	switch {
	case line.Tail != nil:
		return parseLong(messages, head, line.Tail, line.outline, tooLong)
	case bytes.IndexByte(head, '{') < 0:
		return messages
	case head[0] == '{' && job.IsJSON(head):
		var m members
		m.read(string(head))
		return m.appendMessage(messages)
	case len(head) > handler.MaxResult:
		// A flaw in a result that is cut anyway does no harm.
		var o outline
		o.add(head)
		return parseLong(messages, head, last(head, tailSize), o.text, notJSON)
	}
	return parseGarbled(messages, string(head))
}

// plainSuccess is the seq of a line that says only that its job has succeeded, or 0. Most lines are that,
// and this spares them the JSON parser.
func plainSuccess(line []byte) (seq uint64) {
	rest, ok := bytes.CutPrefix(line, []byte(`{"seq":`))
	if !ok {
		return 0
	}
	const maxDigits = 18
	rest = bytes.TrimPrefix(rest, []byte(" "))
	for digits := 0; digits < maxDigits && len(rest) > 0 && rest[0] >= '0' && rest[0] <= '9' && (digits == 0 || seq > 0); digits++ {
		seq, rest = seq*10+uint64(rest[0]-'0'), rest[1:]
	}
	if string(rest) != `,"ok":true}` && string(rest) != `, "ok": true}` {
		return 0
	}
	return seq
}

const byteOrderMark = "\uFEFF"

func trim(line []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(line, []byte(byteOrderMark))) }

func (m *members) appendMessage(messages []Message) []Message {
	messages = append(messages, Message{})
	message := &messages[len(messages)-1]
	if m.message(message); !message.AboutJob() && message.Worker == nil {
		return messages[:len(messages)-1]
	}
	return messages
}

func tooLong(member string) string {
	fix := `send children in several "spawn" lines, and store large data elsewhere`
	if member == "state" {
		fix = fmt.Sprintf("a state may have %d MiB, so store the data elsewhere and keep its address", job.MaxValue>>20)
	}
	return fmt.Sprintf(`the handler's line with %q is over the limit of %d MiB: %s`, member, MaxLine>>20, fix)
}

func notJSON(member string) string {
	what := "answer"
	if member != "" {
		what = fmt.Sprintf("line with %q", member)
	}
	return "the handler's " + what + " is not a line of valid JSON: put each object on a line of its own, with no list around it, print anything else to stderr, and send no NaN or Infinity"
}

// parseLong reads a line from its outline. A result and an error can be cut, but any other member that matters fails the job.
func parseLong(messages []Message, head, tail, outline []byte, reason func(member string) string) []Message {
	if bytes.HasPrefix(head, []byte("{")) && outline[0] != '{' {
		outline = outline[1:] // what remains of a byte order mark
	}
	if !bytes.HasPrefix(outline, []byte("{")) || !job.IsJSON(outline) {
		return parseGarbled(messages, string(outline))
	}
	var m members
	m.read(string(outline))
	if member := m.vital(); member != "" {
		return append(messages, m.faulty(reason(member)))
	}
	if m.failure == leftOut {
		m.failure = string(job.AppendString(nil, lastMembers.ReplaceAllLiteralString(string(tail), "")))
	}
	cut := false
	if m.result == leftOut {
		m.result = startOfResult(string(head))
		cut = len(m.result) > handler.MaxResult || !job.IsJSON([]byte(m.result))
	}
	before := len(messages)
	if messages = m.appendMessage(messages); len(messages) > before && messages[before].Answer.Status == handler.Succeeded {
		messages[before].Answer.Cut = cut
	}
	return messages
}

// startOfResult is as much of the result as the start of a line has.
func startOfResult(head string) string {
	var m members
	rest := head[m.read(head):]
	if name := resultName.FindString(rest); name != "" {
		return rest[len(name):]
	}
	return m.result
}

func (m *members) faulty(reason string) (message Message) {
	message.Seq, _ = wholeNumber(m.seq)
	message.fail(reason, m.ok != "" || m.wait != "" || m.then != "")
	return message
}
