package jobd

import (
	"encoding/json"
	"fmt"
	"maps"
)

const (
	stateVersion = 1
	maxState     = 1 << 20

	kindStep     = "step"
	kindSleep    = "sleep"
	kindSignal   = "signal"
	kindChildren = "children"
)

// state is a job's checkpoint, in the shape that the Python and Node libraries also use.
type state struct {
	SDK     int               `json:"sdk"`
	Done    map[string]record `json:"done"`
	Waiting *call             `json:"waiting,omitempty"`
}

// call names a durable call.
type call struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`
	Signal string `json:"signal,omitempty"`

	outcomes bool // whether a call for children wants their outcomes, and not only their results
}

// record is the result of a finished call.
type record struct {
	Kind     string          `json:"kind"`
	Value    json.RawMessage `json:"value,omitempty"`
	TimedOut bool            `json:"timed_out,omitempty"`
	Outcomes bool            `json:"outcomes,omitempty"`
}

// journal matches the durable calls of one run with those of the runs before it. It does no I/O.
type journal struct {
	state   state
	resumed *resumed
	called  map[string]bool

	// answer is the result of the call in state.Waiting. A retry gets `resumed` again, so the answer stays out of the
	// state until the next wait, and may be larger than a state if none follows.
	answer *record

	next *call // the wait that this run has come to
	wait *wait // what jobd is to be asked for it, once any children are listed

	unsaved bool // whether a step has finished since the last checkpoint was made
}

func (j *journal) load(raw json.RawMessage, resumed *resumed) error {
	j.resumed = resumed
	if len(raw) == 0 || string(raw) == "null" {
		return nil
	}
	if json.Unmarshal(raw, &j.state) != nil || !j.state.valid() {
		return fmt.Errorf("the job's state was not written by this library, or is of a later version: "+
			"run the job with the handler that started it, or enqueue it anew. The state is %.200s", raw)
	}
	return nil
}

func (s state) valid() bool {
	for _, done := range s.Done {
		if done.Kind != kindStep && !isWait(done.Kind) {
			return false
		}
	}
	return s.SDK == stateVersion && s.Done != nil && (s.Waiting == nil || s.Waiting.Name != "" && isWait(s.Waiting.Kind))
}

func isWait(kind string) bool {
	return kind == kindSleep || kind == kindSignal || kind == kindChildren
}

// enter returns the result of c if it has finished, and otherwise nil. A wait that has not finished becomes j.next.
func (j *journal) enter(c call) (*record, error) {
	if c.Name == "" {
		return nil, fmt.Errorf("a %s call has no name: give it one that is the same in every run", c.Kind)
	}
	if j.called[c.Name] {
		return nil, fmt.Errorf("the name %q is used twice in one run: give each durable call its own, as with a loop's index", c.Name)
	}
	if j.called == nil {
		j.called = map[string]bool{}
	}
	j.called[c.Name] = true

	if done, ok := j.state.Done[c.Name]; ok {
		if done.Outcomes && c.Kind == kindChildren && !c.outcomes {
			return nil, fmt.Errorf("the code has changed: %q was a call of ChildOutcomes and is now one of Children: %s", c.Name, restoreCode)
		}
		return &done, checkSame(call{Kind: done.Kind, Signal: c.Signal}, c)
	}
	if waiting := j.state.Waiting; waiting != nil && waiting.Name == c.Name {
		if err := checkSame(*waiting, c); err != nil {
			return nil, err
		}
		if j.resumed != nil {
			var err error
			j.answer, err = j.resumed.record(c)
			return j.answer, err
		}
	}
	return nil, j.start(c)
}

func (j *journal) start(c call) error {
	switch {
	case c.Kind == kindStep && j.wait != nil:
		return ErrSuspended
	case c.Kind == kindStep:
		return nil
	case j.next != nil:
		return fmt.Errorf("two waits at once, %q and %q: a job waits for one thing at a time, so return the error of each "+
			"durable call, and use children for work that runs side by side", j.next.Name, c.Name)
	}
	j.next = &c
	return j.checkReached(fmt.Sprintf("came to the new wait %q", c.Name))
}

const restoreCode = "restore the call and use `jobd dead retry`, or enqueue the job anew"

func checkSame(stored, now call) error {
	if stored.Kind != now.Kind {
		return fmt.Errorf("the code has changed: %q was a %s call and is now a %s call: %s", now.Name, stored.Kind, now.Kind, restoreCode)
	}
	if stored.Signal != now.Signal {
		return fmt.Errorf("the code has changed: %q waited for the signal %q and now waits for %q: %s",
			now.Name, stored.Signal, now.Signal, restoreCode)
	}
	return nil
}

// checkReached fails if the run has passed by the call that the job was waiting in, whose result would be lost.
func (j *journal) checkReached(event string) error {
	if waiting := j.state.Waiting; waiting != nil && !j.called[waiting.Name] {
		return fmt.Errorf("the code has changed: the job was waiting in the %s call %q, and the handler %s without making it: %s",
			waiting.Kind, waiting.Name, event, restoreCode)
	}
	return nil
}

func (j *journal) finishStep(name string, value json.RawMessage) {
	if j.state.Done == nil {
		j.state.Done = map[string]record{}
	}
	j.state.Done[name] = record{Kind: kindStep, Value: value}
	j.unsaved = true
}

// suspension returns the state that goes with the wait in j.next.
func (j *journal) suspension() (json.RawMessage, error) {
	next := state{Done: map[string]record{}, Waiting: j.next}
	maps.Copy(next.Done, j.state.Done)
	if j.answer != nil {
		next.Done[j.state.Waiting.Name] = *j.answer
	}
	return next.encode()
}

func (s state) encode() (json.RawMessage, error) {
	s.SDK = stateVersion
	encoded, err := encode(s)
	if err != nil || len(encoded) <= maxState {
		return encoded, err
	}
	var largest string
	for name, done := range s.Done {
		if len(done.Value) >= len(s.Done[largest].Value) {
			largest = name
		}
	}
	return nil, fmt.Errorf("the job's state has %d bytes, over the limit of 1 MiB. The largest of its %d calls is %q, with %d: "+
		"store large values elsewhere and return their address, or split the work into children",
		len(encoded), len(s.Done), largest, len(s.Done[largest].Value))
}

// record returns the result of the wait c, which r has ended.
func (r *resumed) record(c call) (*record, error) {
	switch {
	case r.By == "time" && c.Kind == kindSleep:
		return &record{Kind: c.Kind, Value: json.RawMessage("null")}, nil
	case r.By == "time":
		return &record{Kind: c.Kind, TimedOut: true}, nil
	case r.By != c.Kind:
		return nil, fmt.Errorf("the job was resumed by %q, which cannot end its %s call %q: enqueue it anew", r.By, c.Kind, c.Name)
	case c.Kind == kindSignal:
		return &record{Kind: c.Kind, Value: r.Value}, nil
	case r.Results == nil:
		return nil, fmt.Errorf("the results of the children of %q are over 16 MiB together: "+
			"have each child store its output elsewhere and return the address. `jobd jobs children` lists them", c.Name)
	case c.outcomes:
		return &record{Kind: c.Kind, Value: r.Results, Outcomes: true}, nil
	}
	children, err := decode[[]Outcome[json.RawMessage]](r.Results)
	if err != nil {
		return nil, err
	}
	results := make([]json.RawMessage, len(children))
	for i, child := range children {
		if !child.Succeeded() {
			return nil, fmt.Errorf("the code has changed: child %d of %q is %s, which the call allowed when it began: %s",
				i, c.Name, child.Outcome, restoreCode)
		}
		results[i] = child.Result
	}
	value, err := encode(results)
	return &record{Kind: c.Kind, Value: value}, err
}
