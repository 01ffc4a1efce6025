// Package admin selects jobs for an operator and acts on them, whichever interface asks.
package admin

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
)

// Filter selects the jobs that meet all of its conditions. A zero field sets none.
type Filter struct {
	IDs    []string  // ids or refs, any of which will do
	Type   string    // the whole type
	Key    string    // the whole key
	Error  string    // a part of the last error
	Grep   string    // a part of the payload, or of a malformed entry
	Since  time.Time // the earliest time of death or, for the living, of arrival
	Group  string    // a Group's ID
	Digest string    // a Job's Digest
	Limit  int       // only this many matches, the first that List gives

	// Progress, if set, is called for each job that is looked at.
	Progress func()
}

// Empty reports whether the filter selects every job.
func (f *Filter) Empty() bool {
	return len(f.IDs) == 0 && f.Type == "" && f.Key == "" && f.Error == "" && f.Grep == "" && f.Since.IsZero() &&
		f.Group == "" && f.Digest == "" && f.Limit == 0
}

func (f *Filter) seen() {
	if f.Progress != nil {
		f.Progress()
	}
}

// matcher tests every condition but Limit.
func (f *Filter) matcher() func(Job) bool {
	ids := slices.Sorted(slices.Values(f.IDs))
	named := func(name string) bool {
		_, found := slices.BinarySearch(ids, name)
		return found && name != ""
	}
	return func(s Job) bool {
		j, at := s.Job, s.Job.EnqueuedAt
		if s.State == queue.StateDead {
			at = j.DeadLetteredAt
		}
		return (len(ids) == 0 || named(j.ID) || named(j.Ref)) &&
			(f.Type == "" || j.Type == f.Type) &&
			(f.Key == "" || j.Key == f.Key) &&
			strings.Contains(j.LastError, f.Error) &&
			!at.Before(f.Since) &&
			(f.Group == "" || groupOf(j.LastError) == f.Group) &&
			(f.Digest == "" || s.Digest() == f.Digest) &&
			(mentions(j.Payload, f.Grep) || mentions(s.Raw, f.Grep))
	}
}

// mentions looks for text in JSON, both as written and inside its decoded strings:
// many producers write "é" as \u00e9 and "/" as \/.
func mentions(data []byte, text string) bool {
	if bytes.Contains(data, []byte(text)) {
		return true
	}
	if bytes.IndexByte(data, '\\') < 0 {
		return false
	}
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	for {
		token, err := tokens.Token()
		if err != nil {
			return false
		}
		if s, ok := token.(string); ok && strings.Contains(s, text) {
			return true
		}
	}
}

// ParseSince reads a time, or a duration before now. A bare number is a Unix time
// if it has ten digits or more, and otherwise seconds ago.
func ParseSince(s string, now time.Time) (time.Time, error) {
	at, err := job.ParseTime(s)
	isTime := err == nil
	if ago, err := job.ParseDuration(s); err == nil && (!isTime || at.Unix() < 1e9) {
		return now.Add(-ago), nil
	}
	if isTime {
		return at, nil
	}
	return time.Time{}, fmt.Errorf("%q is not a duration or a time: write 90m, 7d or 2030-01-31T09:00:00Z", s)
}
