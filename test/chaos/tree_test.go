package chaos

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobd/test/chaos/ledger"
)

// The ways in which a job ends, as results and events name them.
const (
	succeeded = "succeeded"
	dead      = "dead"
	expired   = "expired"
	duplicate = "duplicate"
	replaced  = "replaced"
	cancelled = "cancelled"
	// endless is for a job that ends only with an ancestor.
	endless = "endless"
)

// never is a wait or a delay that outlasts the test.
const never = 24 * time.Hour

// tree is one push, and all the jobs that follow from it.
type tree struct {
	root  *node
	nodes []*node
	// heals means that every job succeeds in the end, since the operator retries what goes dead.
	heals bool

	sent int64 // Unix nanoseconds
	fate fate
}

// node is a job of a tree.
type node struct {
	number int
	queue  string
	// label is the job's type, by which the operator picks it.
	label string
	// fields are further members of its entry, each with a comma after it.
	fields string
	// forced is how it ends whatever its steps say, if that is so.
	forced string
	// twin has the same unique value, so one of the two is a duplicate.
	twin *node

	declared *wait
	// joins means that it has no payload, and so gets its declared children's results.
	joins bool
	steps []step
	then  []*node
	// answersThen means that its handler names the stages, and its entry does not.
	answersThen bool

	// The check fills these in.
	runs   []*flowRun
	events []event
	// ghosts counts the runs of children that it spawned and did not wait for.
	ghosts int
	// recovered means that an instance was lost while it had the job.
	recovered bool
	// leftover is how the API showed it, if it was still there when the trees had stopped moving.
	leftover string
}

// step is one run of a job. All but the last end with a wait.
type step struct {
	ledger.Step
	wait *wait
}

// wait is a sleep, unless it has a signal or children.
type wait struct {
	limit    time.Duration // 0 is none, except for a sleep
	signal   *signal
	children []*node
	tolerant bool
	// spawned is how many of the children come in spawn lines.
	spawned int
}

// signal is what a wait is sent.
type signal struct {
	name, value string
	// after is how long after the job is first suspended it is sent. A negative one goes before the tree's push.
	after time.Duration

	sent   int64 // when it was first sent, in Unix nanoseconds
	copies int   // how often, since one that Redis does not confirm is sent again
}

func (x *wait) isSleep() bool { return x.signal == nil && x.children == nil }

// mayTimeOut reports whether the wait's time can run out within the test.
func (x *wait) mayTimeOut() bool { return x.limit < never && (x.limit > 0 || x.isSleep()) }

// waitBefore is the wait from which a step resumes, or nil.
func (n *node) waitBefore(step int) *wait {
	if step == 0 {
		return n.declared
	}
	return n.steps[step-1].wait
}

// entry is the job as it is pushed, or as its parent or the stage before it names it.
func (n *node) entry() string {
	entry := fmt.Sprintf(`{%s"id":"%d","queue":%q,"type":%q`, n.fields, n.number, n.queue, n.label)
	if n.declared != nil {
		entry += `,"children":` + entries(n.declared.children) + n.declared.policy()
	}
	if n.then != nil && !n.answersThen {
		entry += `,"then":` + entries(n.then)
	}
	if !n.joins {
		entry += `,"payload":` + n.payload()
	}
	return entry + "}"
}

func entries(nodes []*node) string {
	list := make([]string, len(nodes))
	for i, n := range nodes {
		list[i] = n.entry()
	}
	return "[" + strings.Join(list, ",") + "]"
}

func (n *node) payload() string {
	const perLine = 400
	var script ledger.Script
	for _, s := range n.steps {
		if s.wait != nil {
			s.Wait = s.wait.answer()
			for line := range slices.Chunk(s.wait.children[:s.wait.spawned], perLine) {
				s.Spawn = append(s.Spawn, json.RawMessage(entries(line)))
			}
		}
		script.Steps = append(script.Steps, s.Step)
	}
	if n.answersThen {
		script.Then = json.RawMessage(entries(n.then))
	}
	payload, err := json.Marshal(script)
	if err != nil {
		panic(err)
	}
	return string(payload)
}

// policy names the default too, since a wait would otherwise take that of the job's declared children.
func (x *wait) policy() string {
	if x.tolerant {
		return `,"on_child_failure":"continue"`
	}
	return `,"on_child_failure":"fail"`
}

func (x *wait) answer() json.RawMessage {
	var members []string
	if x.limit > 0 || x.isSleep() {
		members = append(members, fmt.Sprintf(`"for":"%dms"`, x.limit.Milliseconds()))
	}
	if x.signal != nil {
		members = append(members, fmt.Sprintf(`"signal":%q`, x.signal.name))
	}
	if x.children != nil {
		members = append(members, `"children":`+entries(x.children[x.spawned:])+x.policy())
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

// signals are those that the job's waits are sent, in the order of the waits.
func (n *node) signals() (signals []*signal) {
	for _, s := range n.steps {
		if s.wait != nil && s.wait.signal != nil && s.wait.signal.after < never {
			signals = append(signals, s.wait.signal)
		}
	}
	return signals
}
