package jobdtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"jobd.example/sdk/jobd"
)

// daemon does jobd's part, for one job at a time.
type daemon struct {
	link      *link
	trace     *Trace
	signals   []entry // those that no wait has taken; the test's have no ID
	jobs, seq int
	mu        sync.Mutex // guards signals and trace.Enqueued, to which handlers add
}

// job is an entry that has started.
type job struct {
	entry entry
	line  jobLine // of its next run
	runs  int
	steps map[string]bool
}

// runJob runs e after its declared children, and without its stages.
func (d *daemon) runJob(e entry) (json.RawMessage, error) {
	if e.Signal != "" {
		d.keepSignal(e)
		return nil, nil
	}
	d.jobs++
	ref := fmt.Sprintf("test-%d", d.jobs)
	j := &job{entry: e, steps: map[string]bool{}, line: jobLine{
		JobInfo: jobd.JobInfo{ID: cmp.Or(e.ID, ref), Ref: ref, Queue: e.Queue, Type: e.Type, Key: e.Key, Attempt: 1, Meta: e.Meta},
		Payload: e.Payload,
	}}
	result, err := d.finish(j)
	d.trace.Jobs = append(d.trace.Jobs, Ended{JobInfo: j.line.JobInfo, Runs: j.runs, Result: result, Err: err})
	return result, err
}

func (d *daemon) finish(j *job) (json.RawMessage, error) {
	if err := d.runDeclared(j); err != nil {
		return nil, err
	}
	for {
		answer, err := d.runOnce(j)
		switch {
		case err != nil:
			return nil, err
		case answer.Wait != nil:
			j.line.Repeat = false
			if j.line.Resumed, err = d.resume(j, *answer.Wait); err != nil {
				return nil, err
			}
		case *answer.OK:
			return answer.Result, nil
		case answer.Permanent || j.line.Attempt >= j.entry.MaxAttempts:
			return nil, &Failure{answer.Error, answer.Permanent, answer.Unavailable, duration(answer.RetryAfter)}
		default:
			j.line.Attempt++
			j.line.Repeat = true
		}
	}
}

// runOnce calls the handler, and returns its answer. A wait has the children that were spawned before it.
func (d *daemon) runOnce(j *job) (reply, error) {
	d.seq++
	j.runs++
	j.line.Seq = d.seq
	err := d.link.writer.Encode(j.line)
	var spawned []entry
	for err == nil {
		var line reply
		if err = d.link.reader.Decode(&line); err != nil {
			break
		}
		spawned = append(spawned, line.Spawn...)
		if err = d.record(j, line); err != nil {
			break
		}
		switch {
		case line.Wait != nil:
			line.Wait.Children = append(line.Wait.Children, spawned...)
			return line, nil
		case line.OK != nil:
			return line, nil
		case line.State != nil:
			err = d.link.writer.Encode(map[string]int{"saved": d.seq})
		}
	}
	return reply{}, err
}

func (d *daemon) record(j *job, line reply) error {
	if line.Log != "" {
		d.trace.Logs = append(d.trace.Logs, line.Log)
	}
	if line.Progress != nil {
		d.trace.Progress = append(d.trace.Progress, Progress{*line.Progress, line.Note})
	}
	if line.State == nil {
		return nil
	}
	j.line.State = line.State
	var state struct {
		Done map[string]struct{ Kind string }
	}
	err := json.Unmarshal(line.State, &state)
	known := len(d.trace.Steps)
	for name, done := range state.Done {
		if done.Kind == "step" && !j.steps[name] {
			j.steps[name] = true
			d.trace.Steps = append(d.trace.Steps, name)
		}
	}
	slices.Sort(d.trace.Steps[known:])
	return err
}

func (d *daemon) resume(j *job, w wait) (*resumed, error) {
	if w.Children != nil {
		results, err := d.runChildren(j.entry, w.Children, w.OnChildFailure)
		if errors.Is(err, ErrNoSignal) && w.For != nil {
			return d.pass(*w.For), nil
		}
		return &resumed{By: "children", Results: results}, err
	}
	if w.Signal == "" {
		return d.pass(*w.For), nil
	}
	if value, ok := d.takeSignal(j.line.JobInfo, w.Signal); ok {
		return &resumed{By: "signal", Value: value}, nil
	}
	if w.For == nil {
		return nil, fmt.Errorf("%w: give the signal %q to jobdtest.Run", ErrNoSignal, w.Signal)
	}
	return d.pass(*w.For), nil
}

func (d *daemon) pass(seconds float64) *resumed {
	d.trace.Sleeps = append(d.trace.Sleeps, duration(seconds))
	return &resumed{By: "time"}
}

func duration(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds*1000)) * time.Millisecond
}

// runDeclared runs the children that a producer gave j. Their results are its payload, unless it has one.
func (d *daemon) runDeclared(j *job) error {
	if j.entry.Children == nil {
		return nil
	}
	outcomes, err := d.runChildren(j.entry, j.entry.Children, j.entry.OnChildFailure)
	if err != nil || !absent(j.entry.Payload) {
		return err
	}
	results := make([]json.RawMessage, len(outcomes))
	for i, child := range outcomes {
		results[i] = child.Result
	}
	j.line.Payload, err = json.Marshal(results)
	return err
}

func (d *daemon) runChildren(parent entry, children []entry, onFailure string) ([]jobd.Outcome[json.RawMessage], error) {
	outcomes := make([]jobd.Outcome[json.RawMessage], len(children))
	var failure, stuck error
	for i, child := range children {
		result, err := d.runPipeline(inherit(child, parent))
		switch {
		case err == nil:
			outcomes[i] = jobd.Outcome[json.RawMessage]{Outcome: "succeeded", Result: result}
		case errors.As(err, new(*Failure)):
			outcomes[i] = jobd.Outcome[json.RawMessage]{Outcome: "dead", Error: err.Error()}
			if failure == nil && onFailure != "continue" {
				failure = fmt.Errorf("child %d is dead: %w", i, err)
			}
		default:
			stuck = cmp.Or(stuck, err)
		}
	}
	return outcomes, cmp.Or(stuck, failure)
}

// runPipeline runs e and its stages, and returns the result of the last.
func (d *daemon) runPipeline(e entry) (json.RawMessage, error) {
	result, err := d.runJob(e)
	if err != nil {
		return nil, err
	}
	return d.runStages(e, result)
}

// runStages runs what follows e, which has succeeded with result. Several stages give the list of their results.
func (d *daemon) runStages(e entry, result json.RawMessage) (json.RawMessage, error) {
	if len(e.Then) == 0 {
		return result, nil
	}
	results := make([]json.RawMessage, len(e.Then))
	var failure error
	for i, stage := range e.Then {
		var err error
		results[i], err = d.runPipeline(feed(inherit(stage, e), result))
		failure = cmp.Or(failure, err)
	}
	if failure != nil || len(results) == 1 {
		return results[0], failure
	}
	return json.Marshal(results)
}

// feed gives a stage with no payload the result before it, or gives that to its children if it has some.
func feed(stage entry, result json.RawMessage) entry {
	switch {
	case !absent(stage.Payload):
	case stage.Children == nil:
		stage.Payload = result
	default:
		for i, child := range stage.Children {
			stage.Children[i] = feed(child, result)
		}
	}
	return stage
}

func inherit(e, from entry) entry {
	e.Queue, e.Key = cmp.Or(e.Queue, from.Queue), cmp.Or(e.Key, from.Key)
	meta := map[string]string{}
	maps.Copy(meta, from.Meta)
	maps.Copy(meta, e.Meta)
	e.Meta = meta
	return e
}

func absent(payload json.RawMessage) bool { return payload == nil || string(payload) == "null" }
