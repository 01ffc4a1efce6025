package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"jobd/internal/handler"
	"jobd/internal/job"
)

// maxSearches bounds the objects that are tried in a garbled line, to keep the time linear.
const maxSearches = 64

var (
	// lastMembers matches the plain members that close an object, as those after a long error.
	lastMembers = regexp.MustCompile(`"?(?:,\s*"\w+"\s*:\s*(?:[\w.+-]+|"[^"\\]*")\s*)*}\s*$`)
	// bareWord matches a value such as NaN or undefined, over which gjson would skip into the next member.
	bareWord = regexp.MustCompile(`":\s*[A-Za-z]\w*`)
	// resultName matches up to the value of a result that the line's cut left open.
	resultName = regexp.MustCompile(`^[\s,{]*"result"\s*:\s*`)
	// listStart matches the start of a JSON list, as opposed to a tag such as [INFO].
	listStart = regexp.MustCompile(`^\[\s*(?:[{\["]|$)`)
)

// hint is how little a garbled object without a seq looks like a line of the protocol.
type hint uint8

const (
	// likely may be an answer that went wrong, or may be something that the program has quoted.
	likely hint = iota + 1
	// unlikely is best taken as ordinary output.
	unlikely
)

// Parse appends what a line says. That is nothing for ordinary output, and several messages only if it is garbled.
func Parse(messages []Message, line Line) []Message {
	head := trim(line.Head)
	switch {
	case line.Tail != nil:
		return parseLong(messages, head, line.Tail, line.outline, tooLong)
	case bytes.IndexByte(head, '{') < 0:
		return messages
	case head[0] == '{' && json.Valid(head):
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
	return "the handler's " + what + " is not a line of valid JSON: end each object with a newline, print anything else to stderr, and send no NaN or Infinity"
}

// parseLong reads a line from its outline. A result and an error can be cut, but any other member that matters fails the job.
func parseLong(messages []Message, head, tail, outline []byte, reason func(member string) string) []Message {
	if bytes.HasPrefix(head, []byte("{")) && outline[0] != '{' {
		outline = outline[1:] // what remains of a byte order mark
	}
	if !bytes.HasPrefix(outline, []byte("{")) || !json.Valid(outline) {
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
		cut = len(m.result) > handler.MaxResult || !json.Valid([]byte(m.result))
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

// parseGarbled fails the jobs whose answers, states or children show in a line that is
// not JSON. Nothing in such a line is trusted to mean success.
func parseGarbled(messages []Message, text string) []Message {
	quoted, list := !strings.HasPrefix(text, "{"), listStart.MatchString(text)
	text = bareWord.ReplaceAllStringFunc(text, func(match string) string {
		if word := strings.TrimSpace(match[len(`":`):]); word == "null" || word == "true" {
			return match
		}
		return `":0`
	})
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
		var m members
		end := m.read(text)
		if member := m.vital(); member != "" || m.ok != "" {
			message := m.faulty(notJSON(member))
			switch {
			case m.seq != "":
			case list, quoted && (m.foreign || member == "" && m.ok == "true"):
				message.hint = unlikely
			case member == "":
				message.hint = likely
			}
			messages = append(messages, message)
		}
		// What is nested in the object is data, however much it looks like an answer.
		text = text[max(end, 1):]
	}
	return messages
}
