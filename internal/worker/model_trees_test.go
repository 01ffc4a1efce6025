package worker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/queue"
)

// node is one job of the model, and what its handler does. Its id is also its result.
type node struct {
	id, queue string
	// wait is "", "declared", "spawned", "time" or "signal". fate is "", "fails", "dies", "expires" or "duplicate".
	wait, fate string
	tolerant   bool
	children   []*node
	then       *node
	root       *node

	failed bool // Its fate has struck, if that is to fail or to die.
	// savedAt is the last checkpoint that Redis has confirmed, and checkpoints the last that was sent.
	checkpoints, savedAt int
	// removed counts an operator's removals, of which a purge announces none.
	removed int
	// disturbed is set on a root whose tree cannot be expected to succeed.
	disturbed bool
}

type modelTrees struct {
	nodes      map[string]*node
	roots      []*node
	unsignaled []*node

	// outcomes has what the queues' events say of each id, as far as cursors.
	outcomes map[string][]job.Outcome
	cursors  map[string]string
}

func newModelTrees() modelTrees {
	return modelTrees{nodes: map[string]*node{}, outcomes: map[string][]job.Outcome{}, cursors: map[string]string{}}
}

func (m *model) pick(choices ...string) string { return choices[m.rng.IntN(len(choices))] }

func (m *model) newNode(root *node, depth int) *node {
	n := &node{id: fmt.Sprint("n", len(m.nodes)), queue: m.pick(modelQueues...), root: root, tolerant: m.rng.IntN(2) == 0}
	if m.nodes[n.id] = n; root == nil {
		n.root = n
	}
	n.wait = m.pick("", "", "time", "signal", "declared", "spawned")
	switch {
	case depth == 0:
		n.wait = m.pick("declared", "spawned")
	case depth > 2:
		n.wait = ""
	}
	n.fate = m.pick("", "", "", "", "", "", "", "", "", "", "fails", "fails", "dies", "dies", m.pick("expires", "duplicate"))
	n.root.disturbed = n.root.disturbed || n.fate == "expires" || n.fate == "duplicate"
	switch n.wait {
	case "signal":
		m.unsignaled = append(m.unsignaled, n)
	case "declared", "spawned":
		for range m.rng.IntN(4) {
			n.children = append(n.children, m.newNode(n.root, depth+1))
		}
	}
	if depth > 0 && m.rng.IntN(5) == 0 {
		n.then = m.newNode(n.root, depth+1)
	}
	return n
}

func (n *node) String() string {
	entry := fmt.Sprintf(`{"id":%q,"queue":%q,"key":%[1]q,"priority":%[3]d,"payload":0`, n.id, n.queue, len(n.children)%2)
	entry += map[string]string{"expires": `,"expires_at":1000000000`, "duplicate": `,"unique":"taken"`}[n.fate]
	if n.tolerant {
		entry += `,"on_child_failure":"continue"`
	}
	if n.wait == "declared" {
		entry += `,"children":` + list(n.children)
	}
	if n.then != nil {
		entry += `,"then":` + n.then.String()
	}
	return entry + "}"
}

func list(nodes []*node) string { return strings.ReplaceAll(fmt.Sprint(nodes), " ", ",") }

func (m *model) push(name, entry string) {
	require.NoError(m, m.direct.Client().LPush(m.Context(), queue.New(m.direct, name).Key(), entry).Err())
}

func (m *model) plant() {
	n := m.newNode(nil, 0)
	m.roots = append(m.roots, n)
	m.push(n.queue, n.String())
}

func (m *model) holdUniqueValue() {
	for _, name := range modelQueues {
		require.NoError(m, m.direct.Client().Set(m.Context(), queue.New(m.direct, name).Companion("unique:taken"), "other 1 open", 0).Err())
	}
}

// signal sends one that some job waits for, or will. A job that is launched anew needs another.
func (m *model) signal() {
	if len(m.unsignaled) > 0 {
		i := m.rng.IntN(len(m.unsignaled))
		n := m.unsignaled[i]
		m.unsignaled = slices.Delete(m.unsignaled, i, i+1)
		m.push(n.queue, fmt.Sprintf(`{"signal":"go","id":%q,"payload":%[1]q}`, n.id))
	}
}

func (m *model) removed(j *job.Job) {
	n := m.nodes[j.ID]
	n.removed++
	n.root.disturbed = true
}

// run is the handler. flush has the loop make a call in the middle of the run.
func (m *model) run(task *handler.Task, flush func()) handler.Result {
	j := task.Job
	n := m.nodes[j.ID]
	if m.rng.IntN(3) == 0 {
		n.checkpoints++
		number := n.checkpoints
		require.NoError(m, task.Reporter.Checkpoint(fmt.Append(nil, number), func() { n.savedAt = number }))
		flush()
	}
	if n.wait == "spawned" && j.Wait == nil {
		for _, child := range n.children {
			require.NoError(m, task.Reporter.Spawn([]byte(list([]*node{child}))))
		}
	}
	if !n.failed && (n.fate == "fails" || n.fate == "dies") && (n.wait == "" || j.Wait != nil || m.rng.IntN(2) == 0) {
		n.failed = true
		return handler.Failure(map[string]handler.Status{"fails": handler.Failed, "dies": handler.Rejected}[n.fate], "", "it failed")
	}
	if j.Wait != nil || n.wait == "" {
		return handler.Success(fmt.Appendf(nil, "%q", n.id))
	}
	wait := &handler.Wait{Children: n.wait == "spawned"}
	switch n.wait {
	case "time":
		wait.For = new(time.Duration(m.rng.IntN(20)) * time.Millisecond)
	case "signal":
		if wait.Signal = "go"; n.root.disturbed && !slices.Contains(m.unsignaled, n) {
			m.unsignaled = append(m.unsignaled, n)
		}
	}
	return handler.Result{Status: handler.Waiting, Wait: wait}
}
