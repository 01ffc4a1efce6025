package jobd

import (
	"bytes"
	"encoding/json"
)

// encode is json.Marshal without the escapes for HTML, which can make a text six times as long.
func encode(value any) (json.RawMessage, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return buffer.Bytes()[:buffer.Len()-1], nil
}

// decode takes an absent value as null.
func decode[T any](raw json.RawMessage) (value T, err error) {
	if len(raw) > 0 {
		err = json.Unmarshal(raw, &value)
	}
	return value, err
}

// chunk collects encoded jobs for one line, command or request, well within the limits of each.
type chunk struct {
	entries []json.RawMessage
	size    int
}

const (
	chunkJobs  = 1000
	chunkBytes = 256 << 10
)

// add reports whether the entry fitted. An empty chunk takes an entry of any size.
func (c *chunk) add(entry json.RawMessage) bool {
	if len(c.entries) == chunkJobs || len(c.entries) > 0 && c.size+len(entry) > chunkBytes {
		return false
	}
	c.entries = append(c.entries, entry)
	c.size += len(entry)
	return true
}
