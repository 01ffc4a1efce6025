package chaos

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// wait checks the runs that resume from the wait before a step, and that a parent goes dead no sooner than it would run.
func (j *judge) wait(n *node, step int, from origin) {
	x, runs := n.waitBefore(step), n.runsOf(step)
	for i, r := range runs {
		lostWrite := from.doubled || r.atFailover
		over, kind := j.resumption(n, x, r, from)
		if r.Start < max(from.since, over) {
			// The end of a child that never ran is known only by its event, which a failover may have lost.
			j.broken(rowResumedEarly, lostWrite && kind == byChildren && r.Start >= max(from.since, j.endedAt(x.children, false)), n, "step %d %s, due at %.3f s", step, kind, j.w.seconds(over))
		}
		if i == 0 {
			j.r.counts[flowRow+"waits that ended "+kind]++
		} else if r.began.Resumed != runs[i-1].began.Resumed {
			j.broken(rowWrongResume, lostWrite || runs[i-1].atFailover, n, "two runs of step %d were told different things", step)
		}
		if s := x.signal; i == 0 && kind != byLimit && s != nil && j.unused[s.value] >= s.copies {
			j.broken(rowWrongResume, lostWrite, n, "the signal of step %d was delivered and also kept", step)
		}
	}
	if end, deaths := j.ending(n), n.eventsOf(dead); end.outcome == dead && end.step == step-1 && len(deaths) > 0 {
		if over := j.endedAt(x.children, true); deaths[0].latest() < over {
			j.broken(rowResumedEarly, false, n, "it went dead before its children had ended, at %.3f s", j.w.seconds(over))
		}
	}
}

// The ways in which a wait ends.
const (
	byTime        = "by a sleep's end"
	byLimit       = "by their time limit"
	byEarlySignal = "by an early signal"
	byLateSignal  = "by a late signal"
	byChildren    = "by their children"
)

// resumption checks what a run was told, and returns the earliest time at which that can have been so.
func (j *judge) resumption(n *node, x *wait, r *flowRun, from origin) (over int64, kind string) {
	told, s := r.began.Resumed, x.signal
	switch {
	case told == `{"by":"time"}` && (x.limit > 0 || x.isSleep()):
		if kind = byLimit; x.isSleep() {
			kind = byTime
		}
		return min(from.since, notYet-int64(never)) + int64(x.limit), kind
	case s != nil && told == fmt.Sprintf(`{"by":"signal","signal":%q,"value":%s}`, s.name, s.value):
		if s.sent < from.since {
			return s.sent, byEarlySignal
		}
		return s.sent, byLateSignal
	case x.children != nil && strings.HasPrefix(told, `{"by":"children",`):
		if fault := j.faultInResults(n, x, r); fault != "" {
			hasTwins := slices.ContainsFunc(x.children, func(child *node) bool { return child.twin != nil })
			j.broken(rowWrongResume, hasTwins && (from.doubled || j.w.rolledBack("queue:"+n.queue, from.since, r.Start)), n, "%s", fault)
		}
		return j.endedAt(x.children, true), byChildren
	}
	j.broken(rowWrongResume, false, n, "step %d was resumed by something that it did not wait for", r.began.State.Step)
	return 0, "wrongly"
}

func (j *judge) faultInResults(n *node, x *wait, r *flowRun) string {
	var told struct {
		Succeeded, Failed int
		Results           []struct {
			Outcome, Error string
			Result         json.RawMessage
		}
	}
	if err := json.Unmarshal([]byte(r.began.Resumed), &told); err != nil || len(told.Results) != len(x.children) {
		return fmt.Sprintf("%d results for %d children (%v)", len(told.Results), len(x.children), err)
	}
	list, failed := make([]string, len(x.children)), 0
	for i, child := range x.children {
		want, got := j.endingWithStages(child), told.Results[i]
		if got.Outcome != want.outcome || string(got.Result) != want.result || !strings.Contains(got.Error, want.err) {
			return fmt.Sprintf("child %d has %s %s%s, and not %+v: %s\nThe parent", i, got.Outcome, got.Result, got.Error, want, j.w.describeNode(child))
		}
		if list[i] = want.result; want.outcome != succeeded {
			list[i] = "null"
			failed++
		}
	}
	switch {
	case told.Failed != failed || told.Succeeded != len(list)-failed:
		return fmt.Sprintf("%d of %d children failed", failed, len(list))
	case failed > 0 && !x.tolerant:
		return "it ran though a child had failed"
	case n.joins && r.began.List != "["+strings.Join(list, ",")+"]":
		return fmt.Sprintf("its payload is %.300s", r.began.List)
	}
	return ""
}
