package chaos

import (
	"slices"
	"strings"

	"jobd/test/chaos/ledger"
)

// childrenFailed is in the error of a parent that goes dead because of its children.
const childrenFailed = "children did not succeed"

// ending is how a job has to end, by the plan of its tree.
type ending struct {
	outcome, result string
	// err is a part of a dead job's error.
	err string
	// step is the last that may run. It is -1 if none may.
	step int
}

// ending leaves out the job's stages.
func (t *tree) ending(n *node) ending {
	last := len(n.steps) - 1
	switch {
	case n.escapedExpiry():
	case n.forced != "": // It never gets to its last step.
		return ending{outcome: n.forced, step: last - 1}
	case n.twin != nil && len(n.eventsOf(duplicate)) > 0:
		return ending{outcome: duplicate, step: -1}
	}
	for i := 0; i <= last && !t.heals; i++ {
		if x := n.waitBefore(i); x != nil && !x.tolerant && t.anyFails(x.children) {
			return ending{outcome: dead, err: childrenFailed, step: i - 1}
		}
		if n.steps[i].Setback == ledger.Die {
			return ending{outcome: dead, err: ledger.Failure(int64(n.number)), step: i}
		}
	}
	return ending{outcome: succeeded, result: ledger.Result(int64(n.number)), step: last}
}

// escapedExpiry is for a job that a lost instance had claimed. It may have started, so it no longer expires.
func (n *node) escapedExpiry() bool {
	return n.forced == expired && n.recovered && len(n.eventsOf(expired)) == 0
}

func (t *tree) anyFails(children []*node) bool {
	return slices.ContainsFunc(children, func(child *node) bool { return t.endingWithStages(child).outcome != succeeded })
}

// endingWithStages is what a parent has to be told of a child.
func (t *tree) endingWithStages(n *node) ending {
	end := t.ending(n)
	if end.outcome != succeeded || n.then == nil {
		return end
	}
	var results []string
	for _, stage := range n.then {
		if end = t.endingWithStages(stage); end.outcome != succeeded {
			return end
		}
		results = append(results, end.result)
	}
	if len(results) > 1 {
		end.result = "[" + strings.Join(results, ",") + "]"
	}
	return end
}

// endedAt is the earliest time by which these jobs and their stages can all have ended.
// A success or a handler's own failure is in the ledger. Other ends have only an event, and a purge has none.
func (t *tree) endedAt(nodes []*node, withEvents bool) (at int64) {
	for _, n := range nodes {
		switch end := t.ending(n); {
		case end.outcome == endless:
			return notYet
		case end.outcome == succeeded:
			at = max(at, n.succeededAt(), t.endedAt(n.then, withEvents))
		case end.outcome == dead && n.steps[max(0, end.step)].Setback == ledger.Die:
			at = max(at, n.answered(end.step, ledger.Failed))
		case n.label == toPurge || !withEvents:
		case len(n.eventsOf(end.outcome)) == 0:
			return notYet
		default:
			at = max(at, n.eventsOf(end.outcome)[0].at)
		}
	}
	return at
}
