package job

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Parent links a member of a family to the job that waits for it.
type Parent struct {
	// Queue has the parent and its family.
	Queue, Ref, Family string
	// Child is the index of the child that the job is, or that it follows as a stage.
	Child int
	// Depth is how many ancestors the job has.
	Depth int
	// held has a digest of each ordered key and debounce name that an ancestor holds, with its queue.
	held []string
}

// ChildRef is the ref of a family's child.
func ChildRef(family string, child int) string { return family + "-" + strconv.Itoa(child) }

// Member is the name under which its family records the job: a child's index, or a stage's ref.
func (j *Job) Member() string {
	if index, ok := strings.CutPrefix(j.Ref, j.Parent.Family+"-"); ok {
		return index
	}
	return j.Ref
}

// SubLanePrefix starts the key of a lane within an ancestor's turn. No job's key starts with it.
const SubLanePrefix = "\xfd"

// LaneKey is the key under whose limits the job runs. A job whose ancestor holds its ordered
// key would wait for that ancestor for ever, so it shares a lane with its siblings instead.
func (j *Job) LaneKey() string {
	if p := j.Parent; p != nil && len(p.held) > 0 && slices.Contains(p.held, heldDigest(j.Queue, j.Key)) {
		return SubLanePrefix + p.Family + ":" + j.Key
	}
	return j.Key
}

// checkDebounce refuses a descendant that would wait for an ancestor which waits for it.
func (j *Job) checkDebounce() error {
	if j.Debounce != "" && j.Parent != nil && slices.Contains(j.Parent.held, heldDigest(j.Queue+" debounce", j.Debounce)) {
		return fmt.Errorf(`it has the "debounce" name %s of one of its ancestors, so each would wait for the other: give it another`, quote(j.Debounce))
	}
	return nil
}

func heldDigest(queue, key string) string {
	sum := sha256.Sum256([]byte(queue + ":" + key))
	return hex.EncodeToString(sum[:8])
}

// link is the Parent of the first child that the job makes on a queue.
func (j *Job) link(queue, family string) *Parent {
	p := &Parent{Queue: queue, Ref: j.Ref, Family: family, Depth: 1}
	if j.Parent != nil {
		p.Depth, p.held = j.Parent.Depth+1, slices.Clip(j.Parent.held)
	}
	if digest := heldDigest(queue, j.Key); j.Ordered && !slices.Contains(p.held, digest) {
		p.held = append(p.held, digest)
	}
	if j.Debounce != "" {
		p.held = append(p.held, heldDigest(queue+" debounce", j.Debounce))
	}
	return p
}

// A link is written as QUEUE/REF/FAMILY/CHILD/DEPTH, and then what is held. A million children each have one.
func appendParent(dst []byte, j *Job) []byte {
	p := j.Parent
	if p == nil {
		return dst
	}
	dst = append(dst, '"')
	for _, name := range [...]string{p.Queue, p.Ref, p.Family} {
		dst = append(append(dst, name...), '/')
	}
	dst = strconv.AppendInt(append(strconv.AppendInt(dst, int64(p.Child), 10), '/'), int64(p.Depth), 10)
	for _, digest := range p.held {
		dst = append(append(dst, '/'), digest...)
	}
	return append(dst, '"')
}

func readParent(j *Job, value []byte) error {
	const fixed = 5
	parts := strings.SplitN(scalar(value), "/", fixed+2*MaxTreeDepth)
	if len(parts) >= fixed && !slices.ContainsFunc(parts, func(part string) bool { return !isWord(part, maxQueueName) }) {
		child, childErr := strconv.ParseUint(parts[3], 10, 31)
		depth, depthErr := strconv.ParseUint(parts[4], 10, 8)
		if childErr == nil && depthErr == nil {
			j.Parent = &Parent{Queue: parts[0], Ref: parts[1], Family: parts[2], Child: int(child), Depth: int(depth), held: parts[fixed:]}
			return nil
		}
	}
	return fmt.Errorf("%s is not a link to a parent: leave it out", show(value))
}
