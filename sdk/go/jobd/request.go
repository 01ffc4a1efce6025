package jobd

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"unicode/utf8"
)

// request is a line from jobd: a job, a cancel or a confirmed checkpoint.
type request struct {
	Seq, Cancel, Saved int64

	JobInfo
	State, Payload json.RawMessage
	Resumed        *resumed
}

var errNoObject = errors.New("a line is not a JSON object")

// parseRequest keeps parts of the line. It only finds where each member ends, since decoding the whole line would cost
// more than the rest of a quick job, and would read the payload twice before the handler's own decoding does.
func parseRequest(line []byte) (*request, error) {
	r := new(request)
	rest, ok := bytes.CutPrefix(bytes.TrimSpace(line), []byte("{"))
	for separator := byte(','); ok && separator == ','; {
		var name, value []byte
		if name, separator, rest = cutValue(rest); separator != ':' {
			break
		}
		value, separator, rest = cutValue(rest)
		if err := r.set(name, value); err != nil {
			return nil, err
		}
		if separator == '}' && len(rest) == 0 {
			return r, nil
		}
	}
	return nil, errNoObject
}

// cutValue splits text at the first comma, colon or closing brace that is not within a value. Without one, the separator is 0.
func cutValue(text []byte) (value []byte, separator byte, rest []byte) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			i = endOfString(text, i)
		case depth == 0 && (c == ',' || c == ':' || c == '}'):
			return bytes.TrimSpace(text[:i:i]), c, text[i+1:]
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return nil, 0, nil
}

// endOfString is the index of the quote that closes the one at start, or the length of the text.
func endOfString(text []byte, start int) int {
	for end := start; ; {
		next := bytes.IndexByte(text[end+1:], '"')
		if next < 0 {
			return len(text)
		}
		end += 1 + next
		escaped := false
		for i := end - 1; text[i] == '\\'; i-- {
			escaped = !escaped
		}
		if !escaped {
			return end
		}
	}
}

func (r *request) set(name, value []byte) (err error) {
	switch string(name) {
	case `"seq"`:
		r.Seq, err = strconv.ParseInt(string(value), 10, 64)
	case `"cancel"`:
		r.Cancel, err = strconv.ParseInt(string(value), 10, 64)
	case `"saved"`:
		r.Saved, err = strconv.ParseInt(string(value), 10, 64)
	case `"attempt"`:
		r.Attempt, err = strconv.Atoi(string(value))
	case `"id"`:
		r.ID, err = decodeText(value)
	case `"ref"`:
		r.Ref, err = decodeText(value)
	case `"queue"`:
		r.Queue, err = decodeText(value)
	case `"type"`:
		r.Type, err = decodeText(value)
	case `"key"`:
		r.Key, err = decodeText(value)
	case `"repeat"`:
		r.Repeat = string(value) == "true"
	case `"meta"`:
		if r.Meta = map[string]string{}; string(value) != "{}" {
			err = json.Unmarshal(value, &r.Meta)
		}
	case `"resumed"`:
		err = json.Unmarshal(value, &r.Resumed)
	case `"state"`:
		r.State = value
	case `"payload"`:
		r.Payload = value
	}
	return err
}

func decodeText(value []byte) (string, error) {
	if n := len(value); n >= 2 && value[0] == '"' && value[n-1] == '"' && bytes.IndexByte(value, '\\') < 0 && utf8.Valid(value) {
		return string(value[1 : n-1]), nil
	}
	return decode[string](value)
}
