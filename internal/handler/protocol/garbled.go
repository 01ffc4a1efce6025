package protocol

import (
	"regexp"
	"strings"
)

// maxUnclosed bounds the unclosed objects that are tried in a garbled line, to keep the time linear.
const maxUnclosed = 64

// maxGarbled bounds the messages of one line, each of which is far larger than its text can be.
const maxGarbled = 1000

var (
	// bareWord matches a value such as NaN or undefined, over which gjson would skip into the next member.
	bareWord = regexp.MustCompile(`":\s*[A-Za-z]\w*`)
	// listStart matches the start of a JSON list, as opposed to a tag such as [INFO].
	listStart = regexp.MustCompile(`^\[\s*(?:[{\["]|$)`)
	// nativeStart and nativeName match an object as Python or Node prints it when it has not been encoded.
	nativeStart = regexp.MustCompile(`^\{\s*'?\w+'?:`)
	nativeName  = regexp.MustCompile(`([{,]\s*)(\w+):`)
)

// garble is how much an object that is not valid JSON looks like a line of the protocol.
type garble uint8

const (
	// certain has a seq, or a member that a job cannot do without.
	certain garble = iota + 1
	// likely may be an answer that went wrong, or may be something that the program has quoted.
	likely
	// unlikely is best taken as ordinary output.
	unlikely
)

// parseGarbled fails the jobs whose answers, states or children show in a line that is
// not JSON. Nothing in such a line is trusted to mean success.
func parseGarbled(messages []Message, text string) []Message {
	limit := len(messages) + maxGarbled
	if nativeStart.MatchString(text) {
		messages = parseNative(messages, text)
	}
	quoted, list := !strings.HasPrefix(text, "{"), listStart.MatchString(text)
	text = withoutBareWords(text)
	for unclosed := 0; unclosed < maxUnclosed && len(messages) < limit; {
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
		// What is nested in the object is data, however much it looks like an answer.
		text = text[max(m.read(text), 1):]
		if !strings.HasPrefix(strings.TrimLeft(text, " \t"), "}") {
			unclosed++
		}
		member := m.vital()
		if member == "" && m.ok == "" {
			continue
		}
		message := m.faulty(notJSON(member))
		switch message.garble = certain; {
		case m.seq != "":
		case list, quoted && (m.foreign || member == "" && m.ok == "true"):
			message.garble = unlikely
		case member == "":
			message.garble = likely
		}
		messages = append(messages, message)
	}
	return messages
}

// parseNative fails a job only for a member that must not be lost, since
// a worker may well print a plain reply for a person before it sends it.
func parseNative(messages []Message, text string) []Message {
	var m members
	m.read(withoutBareWords(nativeName.ReplaceAllString(strings.ReplaceAll(text, "'", `"`), `$1"$2":`)))
	if m.vital() == "" || m.foreign {
		return messages
	}
	message := m.faulty(notJSON(m.vital()))
	message.garble = certain
	return append(messages, message)
}

func withoutBareWords(text string) string {
	return bareWord.ReplaceAllStringFunc(text, func(match string) string {
		if word := strings.TrimSpace(match[len(`":`):]); word == "null" || word == "true" {
			return match
		}
		return `":0`
	})
}
