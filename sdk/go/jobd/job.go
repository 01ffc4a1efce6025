package jobd

import "time"

// Job is a job to enqueue, a child or a stage. Its fields are those of jobd's job format, and a zero value means absent.
type Job struct {
	Queue   string // a child or a stage without one goes to its parent's
	Type    string
	Payload any
	ID      string
	Key     string
	Meta    map[string]string

	// Priority is from -100 to 100. A child or a stage with 0 gets its parent's, unless ZeroPriority is set.
	Priority     int
	ZeroPriority bool

	RunAt      time.Time
	Delay      time.Duration
	ExpiresAt  time.Time
	ExpiresIn  time.Duration
	EnqueuedAt time.Time // what Delay and ExpiresIn count from; by default, when jobd reads the job

	MaxAttempts int
	Timeout     time.Duration
	Keep        time.Duration

	Lock        string
	Unique      string
	UniqueFor   time.Duration
	Cache       string
	Debounce    string
	DebounceMax time.Duration

	Then     []Job // enqueued side by side when this job succeeds
	Children []Job // run before this job; an empty list that is not nil gives it an empty list of results

	// ContinueOnChildFailure runs the job even if one of its Children has not succeeded.
	ContinueOnChildFailure bool

	// Signal makes the entry no job but a signal of this name, for the jobs with this ID. Its value is Payload.
	Signal string
}

// entry is a Job as jobd reads it. Durations are in seconds.
type entry struct {
	Queue          string            `json:"queue,omitempty"`
	Type           string            `json:"type,omitempty"`
	Payload        any               `json:"payload,omitempty"`
	ID             string            `json:"id,omitempty"`
	Key            string            `json:"key,omitempty"`
	Meta           map[string]string `json:"meta,omitempty"`
	Priority       *int              `json:"priority,omitempty"`
	RunAt          string            `json:"run_at,omitempty"`
	Delay          float64           `json:"delay,omitempty"`
	ExpiresAt      string            `json:"expires_at,omitempty"`
	ExpiresIn      float64           `json:"expires_in,omitempty"`
	EnqueuedAt     string            `json:"enqueued_at,omitempty"`
	MaxAttempts    int               `json:"max_attempts,omitempty"`
	Timeout        float64           `json:"timeout,omitempty"`
	Keep           float64           `json:"keep,omitempty"`
	Lock           string            `json:"lock,omitempty"`
	Unique         string            `json:"unique,omitempty"`
	UniqueFor      float64           `json:"unique_for,omitempty"`
	Cache          string            `json:"cache,omitempty"`
	Debounce       string            `json:"debounce,omitempty"`
	DebounceMax    float64           `json:"debounce_max,omitempty"`
	Then           any               `json:"then,omitempty"`
	Children       any               `json:"children,omitempty"`
	OnChildFailure string            `json:"on_child_failure,omitempty"`
	Signal         string            `json:"signal,omitempty"`
}

// MarshalJSON returns the job in jobd's job format.
func (j Job) MarshalJSON() ([]byte, error) { return encode(j.entry()) }

func (j Job) entry() entry {
	e := entry{
		Queue: j.Queue, Type: j.Type, Payload: j.Payload, ID: j.ID, Key: j.Key, Meta: j.Meta,
		RunAt: timestamp(j.RunAt), Delay: j.Delay.Seconds(),
		ExpiresAt: timestamp(j.ExpiresAt), ExpiresIn: j.ExpiresIn.Seconds(), EnqueuedAt: timestamp(j.EnqueuedAt),
		MaxAttempts: j.MaxAttempts, Timeout: j.Timeout.Seconds(), Keep: j.Keep.Seconds(),
		Lock: j.Lock, Unique: j.Unique, UniqueFor: j.UniqueFor.Seconds(), Cache: j.Cache,
		Debounce: j.Debounce, DebounceMax: j.DebounceMax.Seconds(), Signal: j.Signal,
	}
	if j.Priority != 0 || j.ZeroPriority {
		e.Priority = &j.Priority
	}
	if len(j.Then) > 0 {
		e.Then = j.Then
	}
	if j.Children != nil {
		e.Children = j.Children
	}
	if j.ContinueOnChildFailure {
		e.OnChildFailure = "continue"
	}
	return e
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}
