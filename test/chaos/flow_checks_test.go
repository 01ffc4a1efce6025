package chaos

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/test/chaos/ledger"
)

const (
	rowUnfinished   = "**Workflows: a job never reached its end**"
	rowResumedTwice = "**Workflows: a step ran again with no excuse**"
	rowResumedEarly = "**Workflows: a wait ended early**"
	rowWrongResume  = "**Workflows: wrong results or a wrong signal**"
	rowUnasked      = "**Workflows: a job ran that was not to start**"
	rowOlderState   = "**Workflows: a state older than one that was saved**"
	rowTreeEnd      = "**Workflows: a job ended twice or in the wrong way**"

	rowTrees        = "Workflows: trees"
	rowTreesExcused = "Workflows: trees with anything that a failover excused"
	flowRow         = "Workflows: "
)

func (f *flows) check(w *world, r *report) {
	for _, queue := range flowQueues {
		f.readQueue(w, queue)
	}
	unused := w.unusedSignals()
	for _, t := range f.trees {
		j := &judge{w: w, r: r, tree: t, unused: unused}
		j.cancelUndone = j.mayHaveUndoneCancel(t.root)
		j.exposed = j.cancelUndone
		j.job(t.root, origin{since: t.sent, owed: t.fate == kept})
		if t.fate != kept {
			continue
		}
		r.counts[rowTrees]++
		if j.excused {
			r.counts[rowTreesExcused]++
		}
		r.expose("Workflow trees", when(j.exposed, byFailover)...)
	}
	assert.Positive(w.t, r.counts[rowTrees], "no tree was pushed")
}

// unusedSignals counts the values that are kept as early signals.
func (w *world) unusedSignals() map[string]int {
	ctx, unused := w.t.Context(), map[string]int{}
	for _, s := range w.servers {
		if !isPrimary(s) {
			continue
		}
		keys := s.Client.Scan(ctx, 0, "*"+earlySignalsKey.String()+"*", 1000).Iterator()
		for key := range keys.Vals(ctx) {
			signals, err := s.Client.LRange(ctx, key, 0, -1).Result()
			require.NoError(w.t, err)
			for _, signal := range signals {
				_, value, _ := strings.Cut(signal, " ")
				unused[value]++
			}
		}
		require.NoError(w.t, keys.Err())
	}
	return unused
}

// judge checks one tree.
type judge struct {
	w *world
	r *report
	*tree
	unused map[string]int
	// exposed means that a failover could have excused something, and excused that one did.
	exposed, excused bool
	// cancelUndone means that a failover may have brought back a job whose children its removal or its time limit has cancelled.
	cancelUndone bool
}

// origin is what the jobs before a job say about it.
type origin struct {
	// since is the earliest that it can have been sent to its queue.
	since int64
	// owed means that nothing may keep it from its end.
	owed bool
	// doubled means that a failover may have undone the sending of the job or of an ancestor, after that had arrived.
	doubled bool
}

// broken reports a broken promise, unless Redis may have lost a write that the promise rests on.
func (j *judge) broken(row string, lostWrite bool, n *node, format string, args ...any) {
	if lostWrite || j.cancelUndone && slices.Contains([]string{rowTreeEnd, rowWrongResume, rowResumedEarly, rowUnasked}, row) {
		j.excused = true
		return
	}
	j.r.broken(row, 1, "%s: %s\n\tin the tree of job %d, sent at %.3f s", fmt.Sprintf(format, args...), j.w.describeNode(n), j.root.number, j.w.seconds(j.sent))
}

// mayHaveUndoneCancel looks for a child that was cancelled just after a failover had lost writes to its
// parent's queue. Either only that parent's removal can end the child, or the parent's wait has a time limit.
func (j *judge) mayHaveUndoneCancel(n *node) bool {
	afterLoss := func(e event) bool { return j.w.rolledBack("queue:"+n.queue, e.at-int64(lease), e.latest()) }
	for i := range n.steps {
		if x := n.waitBefore(i); x != nil && slices.ContainsFunc(x.children, func(child *node) bool {
			byParent, undone := n.forced != "" && child.forced == endless || x.mayTimeOut(), false
			child.eachStage(func(member *node) { undone = undone || slices.ContainsFunc(member.eventsOf(cancelled), afterLoss) })
			return byParent && undone || j.mayHaveUndoneCancel(child)
		}) {
			return true
		}
	}
	return slices.ContainsFunc(n.then, j.mayHaveUndoneCancel)
}

// members judges the jobs that a queue sends on.
func (j *judge) members(queue string, nodes []*node, from origin) {
	for _, n := range nodes {
		own := from
		own.doubled = from.doubled || n.firstSeen() != notYet && j.w.rolledBack("queue:"+queue, from.since, n.firstSeen())
		j.job(n, own)
	}
}

func (j *judge) job(n *node, from origin) {
	end := j.ending(n)
	j.exposed = j.exposed || from.doubled || slices.ContainsFunc(n.runs, func(r *flowRun) bool { return r.atFailover })
	if n.escapedExpiry() {
		j.r.counts[flowRow+"expired jobs that ran after a recovery"]++
	}
	j.runs(n, from, end)
	j.states(n, from)
	j.end(n, from, end)
	j.leftover(n, from)

	for i := range n.steps {
		x, wait := n.waitBefore(i), from
		if i > 0 {
			wait.since = n.answered(i-1, ledger.Waited)
		}
		if x == nil {
			continue
		}
		wait.owed = from.owed && n.forced == "" && i-1 <= end.step
		j.wait(n, i, wait)
		wait.owed = wait.owed && !x.mayTimeOut()
		j.members(n.queue, x.children, wait)
	}
	j.members(n.queue, n.then, origin{n.succeededAt(), from.owed && end.outcome == succeeded, from.doubled})
}

// runs checks that the job ran only when it should, and each of its steps once.
func (j *judge) runs(n *node, from origin, end ending) {
	if n.ghosts > 0 {
		j.broken(rowUnasked, false, n, "%d children of a run that did not wait", n.ghosts)
	}
	latest := map[ledger.State]*flowRun{}
	for i, r := range n.runs {
		state := r.began.State
		j.r.expose("Workflow runs", slices.Concat(r.excuses(), when(from.doubled, "second copy after a failover"),
			when(r.crashed, "worker's crash"), when(j.w.stoppedForFault(r.run), "stopped during a fault"))...)
		switch {
		case r.Start < from.since:
			j.broken(rowUnasked, false, n, "before its parent waited or the stage before it succeeded")
		case state.Step > end.step && n.waitBefore(state.Step) == nil:
			j.broken(rowUnasked, n.twin != nil && (from.doubled || r.atFailover), n, "it was to end %s", end.outcome)
		case !n.joins && r.Payload != ledger.Hash([]byte(n.payload())):
			j.broken(rowPayload, false, n, "in a tree")
		}
		if i > 0 && r.Ref != n.runs[i-1].Ref {
			j.broken(rowRef, from.doubled || n == j.root && n.runs[0].atFailover, n, "in a tree")
		}
		state.Checkpoints = 0
		if earlier := latest[state]; earlier != nil {
			j.repeat(n, from, earlier, r)
		}
		latest[state] = r
		if s := n.steps[state.Step]; s.Ghosts > 0 && (r.Outcome == ledger.Failed || r.crashed) {
			j.r.counts[flowRow+"runs that spawned, and then failed or crashed"]++
		}
	}
}

func (j *judge) repeat(n *node, from origin, earlier, later *flowRun) {
	switch excuse := excuseForRepeat(earlier.run, later.run); {
	case earlier.crashed, j.w.stoppedForFault(earlier.run) && excuse == "":
		j.r.counts["Repeated: a workflow's step, after a worker's crash or a stop"]++
	case excuse != "":
		j.r.counts[excuse]++
		j.excused = j.excused || excuse == rowRepeatFailover
	default:
		j.broken(rowResumedTwice, from.doubled, n, "step %d%s\n\t", later.began.State.Step, j.w.circumstances(earlier.run))
	}
}

// states checks each run's state against every checkpoint that jobd had acknowledged by then.
func (j *judge) states(n *node, from origin) {
	for i, earlier := range n.runs {
		j.r.counts[flowRow+"checkpoints that were acknowledged"] += len(earlier.saves)
		for _, later := range n.runs[i+1:] {
			older := slices.ContainsFunc(earlier.saves, func(save ledger.Note) bool {
				return save.At < later.Start && later.began.State.Before(save.State)
			})
			// A frozen instance starts a job as it had claimed it before.
			if older && (!later.late || !later.inFlight) {
				j.broken(rowOlderState, from.doubled || atFailover(earlier.run, later.run), n, "the run at %.3f s", j.w.seconds(later.Start))
			}
		}
		if len(earlier.saves) > 0 && i+1 < len(n.runs) && earlier.Outcome == ledger.Started {
			j.r.counts[flowRow+"runs that took over from a checkpoint"]++
		}
	}
}

// end checks the job's events. An instance that is lost may run a step again, but Redis takes only one of the answers.
func (j *judge) end(n *node, from origin, end ending) {
	var ends []string
	for _, e := range n.events {
		// On its way to success, a job of a tree that heals may end in other ways.
		if e.kind != "suspended" && (!j.heals || e.kind == succeeded) {
			ends = append(ends, e.kind)
		} else if e.kind != "suspended" {
			j.r.counts[flowRow+"ends that a retry made good"]++
		}
	}
	removed := len(ends) == 0 && (n.label == toPurge || !from.owed) || !from.owed && slices.Equal(ends, []string{cancelled})
	switch {
	case removed && n.label == toPurge && from.owed:
		j.r.counts[flowRow+"jobs that ended purged"]++
	case removed && len(ends) > 0 && n.forced != cancelled:
		j.r.counts[flowRow+"jobs that ended with an ancestor"]++
	case removed:
	case len(ends) == 0, end.outcome == succeeded && n.succeededAt() == notYet && ends[0] == succeeded:
		// A failover can lose a child's success and still tell its parent, so nobody retries a copy that is then cancelled.
		lostSuccess := len(n.eventsOf(cancelled)) > 0 && slices.ContainsFunc(n.runs, func(r *flowRun) bool {
			return r.atFailover && r.Outcome == ledger.Succeeded
		})
		j.broken(rowUnfinished, lostSuccess, n, "it was to end %s", end.outcome)
	case !slices.Equal(ends, []string{end.outcome}):
		j.broken(rowTreeEnd, from.doubled && (slices.Contains(ends, end.outcome) || !from.owed), n, "it was to end %s", end.outcome)
	case n.twin != nil && from.owed && j.ending(n.twin).outcome == end.outcome:
		j.broken(rowTreeEnd, from.doubled, n, "its twin ended in the same way")
	default:
		j.r.counts[flowRow+"jobs that ended "+end.outcome]++
		j.r.counts[rowJobs]++
	}
	waits := len(n.steps) - 1
	if n.declared != nil {
		waits++
	}
	if !j.heals && len(n.eventsOf("suspended")) > waits {
		j.broken(rowResumedTwice, from.doubled, n, "it was suspended more often than it waits")
	}
}
