package job

import (
	"cmp"
	"encoding/base64"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// readable is the size up to which text is kept as text, however long its escapes.
const readable = 64 << 10

var errNotWrapper = errors.New("not a malformed entry's wrapper")

// Malformed makes the dead-list object for bytes that are not a job. Given such
// an object, it keeps the bytes and the ref inside it, so retries do not nest.
func Malformed(raw []byte, ref string, cause error, now time.Time) []byte {
	src, stamps := peel(raw)
	if inner, outer, ok := src.unwrap(); ok {
		raw, ref = inner, cmp.Or(outer.Ref, ref)
	} else {
		raw = src.bytes()
	}
	j := Job{LastError: cause.Error(), LastErrorAt: now, DeadLetteredAt: now}
	j.Ref = cmp.Or(ref, stamps.First)
	return closeObject(jobFields.appendMembers(append(appendRaw([]byte("{"), raw), ','), &j))
}

func appendRaw(dst, raw []byte) []byte {
	size := base64.StdEncoding.EncodedLen(len(raw))
	if utf8.Valid(raw) && (len(raw) <= readable || escapedLen(raw) <= size) {
		return AppendString(append(dst, `"raw":`...), string(raw))
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, `"raw_base64":"`...), raw), '"')
}

// escapedLen measures UTF-8 text as a JSON string, a piece at a time, because
// the whole may be six times the size of an entry that is already too large.
func escapedLen(text []byte) (n int) {
	var scratch []byte
	for len(text) > 0 {
		end := min(len(text), readable)
		for end < len(text) && !utf8.RuneStart(text[end]) {
			end++
		}
		scratch = AppendString(scratch[:0], string(text[:end]))
		n, text = n+len(scratch)-len(`""`), text[end:]
	}
	return n
}

// unwrap opens an object made by Malformed, of any size. It must have that shape
// and no other field: a producer's own {"raw":"…"} is just an unknown field.
func (src source) unwrap() (raw []byte, outer *Job, ok bool) {
	outer = new(Job)
	var seen uint64
	var found bool
	err := src.object(func(name, value []byte) (err error) {
		switch word := string(unquote(name)); word {
		case "raw", "raw_base64":
			if found || value[0] != '"' || !utf8.Valid(value) {
				return errNotWrapper
			}
			found = true
			if raw, err = exactText(value); err == nil && word == "raw_base64" {
				raw, err = base64.StdEncoding.AppendDecode(nil, raw)
			}
		case "last_error", "last_error_at", "dead_lettered_at", "jobd":
			_, err = jobFields.set(outer, &seen, name, value)
		default:
			err = errNotWrapper
		}
		return err
	})
	return raw, outer, err == nil && found && !outer.DeadLetteredAt.IsZero()
}

// Summary is what a listing can say about an entry.
type Summary struct {
	// Job is never nil. For a malformed entry it holds only the ref, the reason
	// in LastError and, once the entry is dead, the times.
	Job       *Job
	Malformed bool
	// Raw is the original bytes of a malformed entry.
	Raw []byte
}

// Describe reads any entry of any list, however broken.
func Describe(entry []byte) Summary {
	src, stamps := peel(entry)
	var sum Summary
	if j, err := src.plainJob(); err == nil {
		sum = Summary{Job: j}
	} else if raw, outer, ok := src.unwrap(); ok {
		sum = Summary{Job: outer, Malformed: true, Raw: raw}
	} else {
		sum = Summary{Job: &Job{LastError: err.Error()}, Malformed: true, Raw: src.bytes()}
	}
	sum.Job.Ref = cmp.Or(sum.Job.Ref, stamps.First)
	return sum
}

// QueueOf is the queue that an entry names, or "default". It reads past most
// other faults, so that a bad entry dies in the queue where its owner will look.
func QueueOf(entry []byte) string {
	src, _ := peel(entry)
	raw, _, ok := src.unwrap()
	if !ok {
		raw = src.bytes()
	}
	value := gjson.GetBytes(raw, "queue")
	name := value.Str
	if value.Type == gjson.Number {
		name = value.Raw
	}
	if !isWord(name, maxQueueName) {
		return "default"
	}
	return name
}
