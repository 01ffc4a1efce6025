package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"jobd/internal/job"
	"jobd/internal/queue/inspect"
)

// EditableFields lists the fields that a Change can set.
var EditableFields = []string{"run_at", "delay", "priority", "payload"}

// Change is the values that an edit gives to a job's fields.
type Change struct {
	runAt    time.Time
	delay    *time.Duration
	priority *int
	payload  []byte
}

// Empty reports whether no field has been set.
func (c *Change) Empty() bool {
	return c.runAt.IsZero() && c.delay == nil && c.priority == nil && c.payload == nil
}

// Set reads the value of one of EditableFields. That of the payload is JSON.
func (c *Change) Set(field, text string) (err error) {
	switch field {
	case "run_at":
		// A typed client sends 0 for a time that it has not set.
		if c.runAt, err = job.ParseRunAt(text); err == nil && c.runAt.Unix() == 0 {
			return errors.New("0 is no time: leave it out, or give a delay of 0 to start the job now")
		}
	case "delay":
		c.delay = new(time.Duration)
		*c.delay, err = job.ParseDelay(text)
	case "priority":
		c.priority = new(int)
		*c.priority, err = job.ParsePriority(text)
	case "payload":
		if c.payload, err = ParsePayload([]byte(text)); err != nil {
			return fmt.Errorf("it is %w", err)
		}
		if c.payload == nil {
			c.payload = []byte("null")
		}
	default:
		return errors.New("an edit can change only run_at, delay, priority and payload")
	}
	return err
}

// at counts the delay from now. As in a job, the later of the two times holds.
func (c *Change) at(now time.Time) inspect.Change {
	change := inspect.Change{RunAt: c.runAt, Priority: c.priority, Payload: c.payload, Ref: job.NewRef()}
	if now = now.Truncate(time.Millisecond); c.delay != nil && now.Add(*c.delay).After(c.runAt) {
		change.RunAt = now.Add(*c.delay)
	}
	if !change.RunAt.IsZero() { // An entry has whole milliseconds, and rounds up.
		change.RunAt = change.RunAt.Add(time.Millisecond - 1).Truncate(time.Millisecond)
	}
	return change
}

// ErrNotJSON means that a payload is not one JSON value.
var ErrNotJSON = errors.New("not JSON")

// ParsePayload returns a copy of a payload as a job has it. Its errors complete "the payload is".
func ParsePayload(payload []byte) ([]byte, error) {
	parsed, err := job.Parse(slices.Concat([]byte(`{"payload":`), payload, []byte("}")))
	// Inside an entry, `1,"id":2` would pass as a payload and a field, and then the payload is shorter.
	if err == nil && bytes.Equal(parsed.Payload, payload) && len(payload) > 0 {
		return parsed.Payload, nil
	}
	if !utf8.Valid(payload) {
		return nil, errors.New("not UTF-8 (is it Latin-1 or Windows-1252?): convert it, as with `iconv -f WINDOWS-1252 -t UTF-8`")
	}
	if !json.Valid(payload) {
		return nil, fmt.Errorf("%w (%w)", ErrNotJSON, json.Unmarshal(payload, new(json.RawMessage)))
	}
	if err != nil {
		return nil, fmt.Errorf("not accepted: %w", err)
	}
	return parsed.Payload, nil
}
