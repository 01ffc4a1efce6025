package chaos

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"

	"github.com/stretchr/testify/require"

	"jobd/test/chaos/ledger"
)

// notYet is the time of something that has not happened.
const notYet int64 = math.MaxInt64

// flowRun is a run of a job in a tree, with its notes.
type flowRun struct {
	*run
	began ledger.Note
	saves []ledger.Note
	// crashed: its worker crashed on order before it had answered.
	crashed bool
	// stopped: it answered a cancel line.
	stopped bool
}

// readQueue gives each job of a queue its runs and its events.
func (f *flows) readQueue(w *world, queue string) {
	byStart, byWorker, crashed := map[[2]int64]*flowRun{}, map[uint32][]*run{}, map[uint32]bool{}
	var runs []*flowRun
	for _, r := range w.runs(queue) {
		runs = append(runs, &flowRun{run: r})
		byStart[[2]int64{r.Job, r.Start}], byWorker[r.Worker] = runs[len(runs)-1], append(byWorker[r.Worker], r)
	}
	if queue == remoteFlowQueue {
		for _, runs := range byWorker {
			w.excuseWorker(runs, true, nil)
		}
	}
	for _, process := range w.processes {
		notes, err := ledger.ReadNotes(w.ledgerPath(process, queue))
		if !errors.Is(err, fs.ErrNotExist) {
			require.NoError(w.t, err)
		}
		for _, note := range notes {
			switch r := byStart[[2]int64{note.Job, note.Start}]; {
			case r == nil: // The worker was killed before it had written a record.
			case note.Kind == ledger.Began:
				r.began = note
			case note.Kind == ledger.Saved:
				r.saves = append(r.saves, note)
			case note.Kind == ledger.Stopped:
				r.stopped = true
			default:
				crashed[r.Worker] = true
			}
		}
	}
	for _, e := range w.events(queue) {
		if n := f.nodes[e.job]; e.kind == "recovered" {
			n.recovered = true
		} else {
			n.events = append(n.events, e)
		}
	}
	for _, r := range runs {
		if r.began.Ghost {
			f.nodes[r.Job].ghosts++
			continue
		}
		// In so quiet a queue, an instance's last few runs reach far back. An event shows which of them were safe.
		r.atFailover = r.atFailover && w.rolledBack("queue:"+queue, r.Start-int64(lease), f.nodes[r.Job].settledBy(r))
		r.crashed = crashed[r.Worker] && r.Outcome == ledger.Started && !r.stopped
		f.nodes[r.Job].runs = append(f.nodes[r.Job].runs, r)
	}
}

// settledBy is the time of the job's first event after a run.
func (n *node) settledBy(r *flowRun) int64 {
	if i := slices.IndexFunc(n.events, func(e event) bool { return e.latest() >= r.End }); i >= 0 {
		return n.events[i].latest()
	}
	return notYet
}

// runsOf lists the runs of one step, in order of start.
func (n *node) runsOf(step int) []*flowRun {
	return slices.DeleteFunc(slices.Clone(n.runs), func(r *flowRun) bool { return r.began.State.Step != step })
}

// answered is when a step was first answered in a way.
func (n *node) answered(step int, outcome ledger.Outcome) int64 {
	first := notYet
	for _, r := range n.runsOf(step) {
		if r.Outcome == outcome {
			first = min(first, r.End)
		}
	}
	return first
}

func (n *node) succeededAt() int64 { return n.answered(len(n.steps)-1, ledger.Succeeded) }

func (n *node) eventsOf(kind string) []event {
	return slices.DeleteFunc(slices.Clone(n.events), func(e event) bool { return e.kind != kind })
}

// firstSeen is when the job first ran or had an event.
func (n *node) firstSeen() int64 {
	first := notYet
	if len(n.runs) > 0 {
		first = n.runs[0].Start
	}
	if len(n.events) > 0 {
		first = min(first, n.events[0].at)
	}
	return first
}

func (w *world) describeNode(n *node) string {
	text := fmt.Sprintf("job %d in %s (%s%s %s)", n.number, n.queue, n.fields, n.label, n.forced)
	for _, r := range n.runs {
		text += fmt.Sprintf("\n\t%s ref %04x, state %v, %d saved, resumed %.200s", w.describe([]*run{r.run}), uint16(r.Ref), r.began.State, len(r.saves), r.began.Resumed)
	}
	for _, e := range n.events[:min(len(n.events), 20)] {
		text += fmt.Sprintf("\n\t event %s at %.3f s %s", e.kind, w.seconds(e.at), e.err)
	}
	return text
}
