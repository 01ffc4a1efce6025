package job

import (
	"cmp"
	"errors"
	"fmt"
)

// Bounds on a tree.
const (
	// MaxChildren is how many children one wait may have, and maxChildBytes how large they may be together.
	MaxChildren   = 1_000_000
	maxChildBytes = 1 << 30
	// MaxTreeDepth is how many ancestors a job may have.
	MaxTreeDepth = 32
)

// FailurePolicy says what becomes of a parent when a child has not succeeded.
type FailurePolicy string

// The policies. A job without one has FailParent.
const (
	FailParent     FailurePolicy = "fail"
	ContinueParent FailurePolicy = "continue"
)

// ParseFailurePolicy reads the value of "on_child_failure".
func ParseFailurePolicy(text string) (FailurePolicy, error) {
	if p := FailurePolicy(text); p == "" || p == FailParent || p == ContinueParent {
		return p, nil
	}
	return "", fmt.Errorf(`%s is not a policy for a child's failure: write "fail" or "continue"`, quote(text))
}

func readFailurePolicy(value []byte) (FailurePolicy, error) { return ParseFailurePolicy(scalar(value)) }

func appendFailurePolicy(dst []byte, p FailurePolicy) []byte { return appendText(dst, string(p)) }

// readChildren keeps the list as it was written. The children are checked once it is known what they inherit.
func readChildren(j *Job, value []byte) error {
	if value[0] != '[' {
		return notAList(value)
	}
	j.Children = oneLine(value)
	return nil
}

func notAList(value []byte) error {
	return fmt.Errorf(`%s is not a list of jobs: write [{"payload":…},…]`, show(value))
}

// eachEntry visits the elements of a list that has been scanned.
func eachEntry(list []byte, visit func(entry []byte) error) error {
	s := scanner{data: list, pos: 1}
	for !s.next(']') {
		s.take(',')
		s.space()
		start := s.pos
		if err := s.value(0); err != nil {
			return err
		}
		if err := visit(list[start:s.pos]); err != nil {
			return err
		}
	}
	return nil
}

// eachChild parses the jobs of a list that has been scanned, one at a time.
func eachChild(list []byte, stage int, visit func(child *Job, entry []byte) error) error {
	n := 0
	return eachEntry(list, func(entry []byte) error {
		child, err := parseChild(entry, stage)
		if err == nil {
			err = visit(child, entry)
		}
		if err != nil {
			return fmt.Errorf("the child at index %d: %w", n, err)
		}
		n++
		return nil
	})
}

func parseChild(entry []byte, stage int) (*Job, error) {
	if entry[0] != '{' {
		return nil, fmt.Errorf(`%s is not a job: write {"payload":…} with the data inside`, show(entry))
	}
	child, err := source{data: entry, stage: stage}.plainJob()
	if err == nil && child.Signal != "" {
		return nil, errors.New(`a signal is not a job, so it cannot be a child: send it with "then"`)
	}
	return child, err
}

// checkChildren refuses declared children that could not be launched.
func (j *Job) checkChildren() error {
	s := j.Spawner(j.Queue, "")
	return eachChild(j.Children, j.stage+1, func(child *Job, entry []byte) error {
		_, err := s.check(child, entry)
		return err
	})
}

// check counts a child, and returns about how large its entry will be.
func (s *Spawner) check(child *Job, entry []byte) (size int, err error) {
	child.adopt(&s.template, s.count)
	size = len(entry) + s.inherited
	switch s.count, s.bytes = s.count+1, s.bytes+size; {
	case child.Parent.Depth > MaxTreeDepth:
		return 0, fmt.Errorf("a tree is at most %d children deep: make it flatter", MaxTreeDepth)
	case s.count > MaxChildren:
		return 0, fmt.Errorf("a job waits for at most %d children at once: give the rest to those children, or wait again", MaxChildren)
	case s.bytes > maxChildBytes:
		return 0, errors.New(`with the "meta" and "key" that they inherit, the children are over 1 GiB together: store the data elsewhere and pass its address`)
	case metaSize(child.Meta) > maxMeta:
		return 0, fmt.Errorf(`its "meta" passes %d KiB with what it inherits: put large data under "payload"`, maxMeta>>10)
	}
	return size, child.checkDescendants()
}

// adopt makes the job a child. The template has what children inherit, and the link of the first of them.
func (j *Job) adopt(template *Job, index int) {
	link := *template.Parent
	link.Child = index
	j.Workflow, j.Bookkeeping = Workflow{Parent: &link}, Bookkeeping{}
	j.Queue = cmp.Or(j.Queue, template.Queue)
	j.inherit(template)
}
