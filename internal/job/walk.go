package job

import (
	"cmp"
	"slices"
)

// Walk calls visit with the job, which is on the named queue, and then with each of its stages,
// children and signal stages, at any depth, and the queue that each will go to. It stops at the first error.
func (j *Job) Walk(queue string, visit func(j *Job, queue string) error) error {
	if err := visit(j, queue); err != nil {
		return err
	}
	if j.Children != nil {
		err := eachChild(j.Children, j.stage+1, func(child *Job, _ []byte) error {
			return child.Walk(cmp.Or(child.Queue, queue), visit)
		})
		if err != nil {
			return err
		}
	}
	stages := j.next
	if stages == nil && j.Then != nil {
		var err error
		if stages, err = parseStage(j.Then, j.stage+1); err != nil {
			return err
		}
	}
	for _, next := range stages {
		if err := next.Walk(cmp.Or(next.Queue, queue), visit); err != nil {
			return err
		}
	}
	return nil
}

// WalkList is Walk for what a handler gives as "children" or "then": a JSON list of jobs, or
// one job. A job that names no queue goes to the given one.
func WalkList(list []byte, queue string, visit func(j *Job, queue string) error) error {
	list, err := checkValue(list)
	if err != nil || isNull(list) {
		return err
	}
	if list[0] != '[' {
		list = slices.Concat([]byte("["), list, []byte("]"))
	}
	return eachEntry(list, func(entry []byte) error {
		jobs, err := parseStage(entry, 1)
		for i := 0; err == nil && i < len(jobs); i++ {
			err = jobs[i].Walk(cmp.Or(jobs[i].Queue, queue), visit)
		}
		return err
	})
}

// HasBookkeeping reports whether the entry has any of the members that only jobd writes.
func (j *Job) HasBookkeeping() bool {
	return j.Signalled != nil || len(appendBookkeeping(appendWorkflow(nil, j), j)) > 0
}
