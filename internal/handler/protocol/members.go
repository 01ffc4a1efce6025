package protocol

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// members holds the raw top-level members of an object from a handler. One that is null is left empty.
type members struct {
	seq                                                     string
	ok, result, failure, permanent, unavailable, retryAfter string
	wait, then, state, spawn                                string
	progress, note, log                                     string
	ready, protocol, concurrency, retiring                  string
	// ref and attempt are read only to tell a job's own line, as is hasPayload.
	ref, attempt string
	hasPayload   bool

	// foreign says that some member is not the protocol's.
	foreign bool
	// nullAnswer, nullResult and nullState say which members were there, as null.
	nullAnswer, nullResult, nullState bool
	count                             int
}

// read takes the members of the object at the start of text, as far as they make
// sense, and returns where the last one ends. It does not recurse.
func (m *members) read(text string) (end int) {
	gjson.Parse(text).ForEach(func(name, value gjson.Result) bool {
		m.count++
		switch member := m.named(name.Str); {
		case member == nil:
			m.foreign, m.hasPayload = true, m.hasPayload || name.Str == "payload"
		case value.Raw != "null":
			*member = value.Raw
		case member == &m.state:
			m.nullState = true
		case member == &m.ok, member == &m.result, member == &m.failure:
			m.nullAnswer, m.nullResult = true, m.nullResult || member == &m.result
		}
		end = min(value.Index+len(value.Raw), len(text))
		next := end
		for next < len(text) && text[next] <= ' ' {
			next++
		}
		return next == len(text) || text[next] != '}'
	})
	return end
}

func (m *members) named(name string) *string {
	switch name {
	case "seq":
		return &m.seq
	case "ok":
		return &m.ok
	case "result":
		return &m.result
	case "error":
		return &m.failure
	case "permanent":
		return &m.permanent
	case "unavailable":
		return &m.unavailable
	case "retry_after":
		return &m.retryAfter
	case "wait":
		return &m.wait
	case "then":
		return &m.then
	case "state":
		return &m.state
	case "spawn":
		return &m.spawn
	case "progress":
		return &m.progress
	case "note":
		return &m.note
	case "log":
		return &m.log
	case "ready":
		return &m.ready
	case "protocol":
		return &m.protocol
	case "concurrency":
		return &m.concurrency
	case "retiring":
		return &m.retiring
	case "ref":
		return &m.ref
	case "attempt":
		return &m.attempt
	}
	return nil
}

// answers reports whether the object is a job's answer, good or bad. Without
// a seq, a "result" or an "error" alone is just what a program has printed.
func (m *members) answers() bool {
	// A log line may well have a "wait" or a "then" of its own, beside other members.
	if m.ok != "" || strings.HasPrefix(m.wait, "{") || !m.foreign && (m.wait != "" || m.then != "") {
		return true
	}
	return m.seq != "" && (m.result != "" || m.failure != "" || m.nullAnswer && !m.reports())
}

func (m *members) reports() bool {
	return m.progress != "" || m.note != "" || m.log != "" || m.spawn != "" || m.checkpoint() != ""
}

// checkpoint is the state, unless that is a part of the job's own line, printed back.
// A null counts only in a line that has nothing else to say.
func (m *members) checkpoint() string {
	switch {
	case m.hasPayload, m.ref != "" && m.attempt != "":
		return ""
	case m.nullState && (m.count == 1 || m.count == 2 && m.seq != ""):
		return "null"
	}
	return m.state
}

// vital names a member that a job cannot do without, or is empty.
func (m *members) vital() string {
	switch {
	case m.wait != "":
		return "wait"
	case m.spawn != "":
		return "spawn"
	case m.then != "":
		return "then"
	case m.checkpoint() != "" && m.ok != "true":
		return "state"
	}
	return ""
}

// wholeNumber also takes 7.0 and "7", since some languages have only floats, or only strings.
func wholeNumber(raw string) (n uint64, ok bool) {
	if raw == "" {
		return 0, false
	}
	n, err := strconv.ParseUint(strings.TrimSuffix(strings.Trim(raw, `"`), ".0"), 10, 64)
	return n, err == nil
}

// text is a string's content, or any other value as it was written.
func text(raw string) string {
	if strings.HasPrefix(raw, `"`) {
		return gjson.Parse(raw).Str
	}
	return raw
}

// Clip returns a copy of the start of s, as valid UTF-8 of about limit bytes at most.
func Clip(s string, limit int) string {
	if len(s) > limit {
		return strings.ToValidUTF8(s[:limit], "") + "…"
	}
	return strings.Clone(strings.ToValidUTF8(s, "\uFFFD"))
}

// show is a value as an error quotes it.
func show(raw string) string { return Clip(raw, 60) }
