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
	"jobd/internal/queue/inspect"
)

// Filter selects the jobs that meet all of its conditions. A zero field sets none.
type Filter struct {
	IDs    []string  // ids, refs or digests, any of which will do
	Type   string    // the whole type
	Key    string    // the whole key
	Error  string    // a part of the last error
	Grep   string    // a part of the payload, or of a malformed entry
	Since  time.Time // the earliest time of death, of success or, for other jobs, of arrival
	Group  string    // a Group's ID
	Digest string    // a Job's Digest
	Limit  int       // only this many matches, the first that List gives
	// Meta has whole values that the job's meta has under the same names.
	Meta map[string]string
	// Retries, if true, selects only the scheduled jobs that have been tried before, and if false only the other jobs.
	Retries *bool

	// Most, if set, caps how many jobs Act and Cancel change, in their own order and
	// without the memory that Limit takes. It holds them to a number that was confirmed.
	Most int

	// Permit, if set, says why RunAgain may not enqueue a job. It then enqueues none.
	Permit func(*job.Job) error

	// Progress, if set, is called for each job that is looked at.
	Progress func()
	// Transit, if set, is shared by the searches of many queues.
	Transit *inspect.Transit

	// spare, if set, rules out jobs that came within reach only after an action began.
	spare func(Job) bool
	// unseen, if set, rules out jobs that came after the operator was asked.
	unseen func(Job) bool
	// mentions is as in an inspect.Scope. It only saves time.
	mentions []string
	// These are for a search by name, and are as in an inspect.Scope.
	refsOnly, thorough bool
	enough             func() bool
	// repeated says that the same search has just been made, thoroughly.
	repeated bool
}

// Empty reports whether the filter selects every job.
func (f *Filter) Empty() bool {
	return len(f.IDs) == 0 && f.Type == "" && f.Key == "" && f.Error == "" && f.Grep == "" && f.Since.IsZero() &&
		f.Group == "" && f.Digest == "" && f.Limit == 0 && len(f.Meta) == 0 && f.Retries == nil
}

// AsShown rules out the jobs that have arrived, started or ended since an operator was shown a count: nobody has agreed to those.
func (f *Filter) AsShown(q *queue.Queue, shown time.Time) {
	// A time that is well ahead is a producer's, and says nothing.
	since := func(at time.Time) bool { return at.After(shown) && at.Before(q.Now().Add(time.Minute)) }
	f.unseen = func(j Job) bool {
		return since(j.moment()) || j.State == inspect.StateProcessing && since(j.StartedAt())
	}
}

// moment is when a job died or succeeded, and for any other when it arrived.
func (j Job) moment() time.Time {
	switch {
	case j.State == inspect.StateDead:
		return j.Job.DeadLetteredAt
	case j.Record != nil:
		return j.Record.Finished()
	}
	return j.Job.EnqueuedAt
}

func (f *Filter) scope(state inspect.State) inspect.Scope {
	mentions := f.mentions
	if f.onlyRetries() {
		mentions = inspect.RetryMentions
	}
	return inspect.Scope{State: state, Key: f.Key, Names: f.IDs, RefsOnly: f.refsOnly, Thorough: f.thorough, Mentions: mentions, Enough: f.enough, Transit: f.Transit}
}

func (f *Filter) onlyRetries() bool { return f.Retries != nil && *f.Retries }

// rulesOut reports whether no job in a state can match, so that it need not be read.
func (f *Filter) rulesOut(state inspect.State) bool {
	return f.onlyRetries() && state != inspect.StateScheduled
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
	digests := slices.ContainsFunc(ids, queue.IsDigest)
	return func(s Job) bool {
		j := s.Job
		return (len(ids) == 0 || named(j.Ref) || !f.refsOnly && (named(j.ID) || digests && named(s.Digest()))) &&
			(f.Type == "" || j.Type == f.Type) &&
			(f.Key == "" || j.Key == f.Key) &&
			hasMeta(j, f.Meta) &&
			(f.Retries == nil || *f.Retries == s.IsRetry()) &&
			strings.Contains(j.LastError, f.Error) &&
			(f.Since.IsZero() || !s.moment().Before(f.Since)) &&
			(f.Group == "" || groupOf(j.LastError) == f.Group) &&
			(f.Digest == "" || s.Digest() == f.Digest) &&
			(mentions(j.Payload, f.Grep) || mentions(s.Raw, f.Grep)) &&
			(f.unseen == nil || !f.unseen(s)) &&
			(f.spare == nil || !f.spare(s))
	}
}

func hasMeta(j *job.Job, wanted map[string]string) bool {
	for name, value := range wanted {
		if has, ok := j.Meta[name]; !ok || has != value {
			return false
		}
	}
	return true
}

// ParseMeta reads conditions of the form NAME=VALUE.
func ParseMeta(conditions []string) (map[string]string, error) {
	meta := map[string]string{}
	for _, condition := range conditions {
		name, value, ok := strings.Cut(condition, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("%.80q is not a name and a value: write it like tenant=acme", condition)
		}
		if earlier, twice := meta[name]; twice && earlier != value {
			return nil, fmt.Errorf("%.80q has two values, and a job has to match every condition: give one", name)
		}
		meta[name] = value
	}
	return meta, nil
}

// sieve rules out most entries that cannot match the ids, for much less than it costs to parse them.
func (f *Filter) sieve() func(entry []byte) bool {
	const worthwhile = 16
	if len(f.mentions) > 0 {
		return func(entry []byte) bool { return bytes.Contains(entry, []byte(`"workflow"`)) }
	}
	if f.onlyRetries() { // Redis has sent a blank for most other entries.
		return func(entry []byte) bool { return len(entry) > 0 }
	}
	if len(f.IDs) == 0 || len(f.IDs) > worthwhile {
		return func([]byte) bool { return true }
	}
	return func(entry []byte) bool {
		// An id may be spelled with escapes, or with bytes that are read as U+FFFD.
		return bytes.IndexByte(entry, '\\') >= 0 || slices.ContainsFunc(f.IDs, func(id string) bool {
			return bytes.Contains(entry, []byte(id)) || strings.Contains(id, "\uFFFD") || queue.IsDigest(id) && queue.Digest(entry) == id
		})
	}
}

// selector describes an item if it meets every condition but Limit.
func (f *Filter) selector() func(inspect.Item) (Job, bool) {
	possible, matches := f.sieve(), f.matcher()
	return func(item inspect.Item) (Job, bool) {
		if f.seen(); !possible(item.Entry) {
			return Job{}, false
		}
		j := describe(item)
		return j, matches(j)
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
	if ago, err := job.ParseDuration(s); err == nil && (!isTime || at.Unix() < job.TimesFrom) {
		return now.Add(-ago), nil
	}
	if isTime {
		return at, nil
	}
	return time.Time{}, fmt.Errorf("%q is not a duration or a time: write 90m, 7d or 2030-01-31T09:00:00Z", s)
}
