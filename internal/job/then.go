package job

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"
)

// Bounds on a pipeline. Each stage is read once for each stage before it.
const (
	maxStages   = 32
	maxSiblings = 1000
	// stageRoom is the most that a stage's ref, queue and time add to its entry.
	stageRoom = 250
)

// readThen keeps the stages as they were written, once each has proved to be a job.
func readThen(j *Job, value []byte) error {
	next, err := parseStage(value, j.stage+1)
	if len(next) > 0 {
		j.Then, j.next = oneLine(value), next
	}
	return err
}

func parseStage(value []byte, stage int) (jobs []*Job, err error) {
	if stage >= maxStages {
		return nil, fmt.Errorf("a pipeline has at most %d stages: let a handler enqueue the rest", maxStages)
	}
	add := func(entry []byte) {
		var j *Job
		switch {
		case entry[0] != '{':
			err = fmt.Errorf(`%s is not a job: write {"queue":…}, or a list of those`, show(entry))
		case len(jobs) == maxSiblings:
			err = fmt.Errorf("a list has at most %d jobs: let a handler enqueue them", maxSiblings)
		default:
			j, err = source{data: entry, stage: stage}.plainJob()
			jobs = append(jobs, j)
		}
	}
	if value[0] != '[' {
		add(value)
		return jobs, err
	}
	gjson.ParseBytes(value).ForEach(func(_, element gjson.Result) bool {
		add([]byte(element.Raw))
		return err == nil
	})
	return jobs, err
}

// checkStages refuses a pipeline in which a stage would break a limit by what it inherits,
// so that no stage runs before one that cannot. It uses up the stages that readThen kept.
func (j *Job) checkStages() error {
	stages, size := j.next, 0
	j.next = nil
	for _, next := range stages {
		next.inherit(j)
		if metaSize(next.Meta) > maxMeta {
			return fmt.Errorf(`field "then": a stage's "meta" passes %d KiB with what it inherits from the stages before it: put large data under "payload"`, maxMeta>>10)
		}
		if size += len(next.Encode()) + stageRoom; size > MaxSize+slack {
			return fmt.Errorf(`field "then": with the "meta" and "key" that they inherit, the jobs of one stage are over %d MiB together: use fewer or smaller ones`, MaxSize>>20)
		}
		if err := next.checkStages(); err != nil {
			return err
		}
	}
	return nil
}

// Next makes the entries that follow the job's success on the named queue.
// result is its result as JSON, and cut says that this is only the start of it.
func (j *Job) Next(queue string, result []byte, cut bool, now time.Time) ([][]byte, error) {
	jobs, err := parseStage(j.Then, 1)
	if err != nil {
		return nil, err
	}
	if cut && slices.ContainsFunc(jobs, func(next *Job) bool { return next.Payload == nil }) {
		return nil, errors.New(`the handler succeeded, but its result is over 1 MiB and "then" needs it whole: store it elsewhere and return its address`)
	}
	entries, size := make([][]byte, len(jobs)), 0
	for i, next := range jobs {
		next.follow(j, queue, result, now)
		entries[i] = next.Encode()
		if size += len(entries[i]); size > MaxSize+slack {
			return nil, fmt.Errorf(`the handler succeeded, but with its result the jobs in "then" are over %d MiB together: pass on an address instead`, MaxSize>>20)
		}
	}
	return entries, nil
}

func (j *Job) follow(before *Job, queue string, result []byte, now time.Time) {
	j.Ref, j.EnqueuedAt = NewRef(), now
	if j.Queue == "" {
		j.Queue = queue
	}
	if j.Payload == nil {
		j.Payload = result
	}
	j.inherit(before)
}

func (j *Job) inherit(before *Job) {
	if j.Key == "" {
		j.Key = before.Key
	}
	if !j.ownPriority {
		j.Priority = before.Priority
	}
	if len(before.Meta) > 0 {
		own := j.Meta
		j.Meta = maps.Clone(before.Meta)
		maps.Copy(j.Meta, own)
	}
}
