package chaos

import (
	"cmp"
	"slices"
	"time"

	"jobd/test/chaos/ledger"
)

const (
	rowLockOverlap = "**Remote or batched: two runs with one lock overlapped**"

	rowRepeatLink    = "Repeated: its link was ended by a fault"
	rowRepeatStall   = "Repeated: its link stalled on a busy machine"
	rowRepeatStopped = "Repeated: stopped with a job whose lock was at risk"
	rowRepeatCall    = "Repeated: unanswered in a call that failed"
)

func (s *shared) check(w *world, r *report) {
	byJob, byWorker, byLock := make([][]*run, len(s.jobs)), map[uint32][]*run{}, map[string][]holder{}
	for _, queue := range s.names {
		for _, run := range w.runs(queue) {
			byJob[run.Job], byWorker[run.Worker] = append(byJob[run.Job], run), append(byWorker[run.Worker], run)
			r.counts[s.kind+": runs"]++
			lock := s.jobs[run.Job].lock
			if lock == "" {
				continue
			}
			r.counts[s.kind+": runs with a lock"]++
			// A remote worker is stopped in time even if its instance is frozen.
			if w.rolledBackAround(run, "lock:"+lock) || !s.remote && w.frozenAround(run) {
				r.counts[s.kind+": runs with a lock, excused"]++
			} else {
				byLock[lock] = append(byLock[lock], holder{run: run})
			}
		}
	}
	for _, runs := range byWorker {
		s.excuse(w, runs)
	}
	for n, runs := range byJob {
		if s.jobs[n].fate == kept {
			r.counts[rowJobs]++
			if firstSuccess(runs) == nil {
				r.broken(rowLost, 1, "%s: job %d:%s", s.kind, n, w.describe(runs))
			}
		}
		judgeRuns(w, r, s.jobs[n].payload, runs)
	}
	for lock, holders := range byLock {
		slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(a.Start, b.Start) })
		runningAtMost(1)(holders, func(_ string, both ...holder) {
			r.broken(rowLockOverlap, 1, "%s: jobs %d and %d:%s", lock, both[0].Job, both[1].Job, w.describe([]*run{both[0].run, both[1].run}))
		})
	}
}

// excuse marks those runs of one worker process that its end may have left unanswered, if that end had a cause.
func (s *shared) excuse(w *world, runs []*run) {
	slices.SortFunc(runs, func(a, b *run) int { return cmp.Compare(b.End, a.End) })
	process, lastSeen := runs[0].process, time.Unix(0, runs[0].End)
	o := w.outposts[process]
	hadLock := slices.ContainsFunc(runs, func(r *run) bool { return s.jobs[r.Job].lock != "" })
	for i, r := range runs {
		unfinished, end := r.Outcome == ledger.Started, time.Unix(0, r.End)
		if unfinished {
			end = lastSeen
		}
		// An incident counts only if the process did not outlive it, and the run was not over well before it.
		endedBy := func(incidents []*incident, matches func(*incident) bool) bool {
			return slices.ContainsFunc(incidents, func(in *incident) bool {
				return matches(in) && end.After(in.from.Add(-silence)) && lastSeen.Before(in.to.Add(startDelay))
			})
		}
		onLink := s.remote && (unfinished || i < slots)
		// A process that is stopped still has its answers read, but for one that it had recorded and not yet written.
		cutShort := hadLock && lastSeen.Sub(end) < 10*time.Millisecond
		switch {
		case r.Outcome == ledger.CallFailed:
			r.excuse = rowRepeatCall
		case onLink && endedBy(w.incidents, func(in *incident) bool { return in.unlinked == o }):
			r.excuse = rowRepeatLink
		case cutShort && endedBy(w.incidents, func(in *incident) bool { return in.outage || in.process == process && !in.stopped }):
			r.excuse = rowRepeatStopped
		case onLink && endedBy(o.relay.stalled(), func(*incident) bool { return true }):
			r.excuse = rowRepeatStall
		}
	}
}
