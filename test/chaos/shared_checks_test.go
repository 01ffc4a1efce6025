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
			lock := s.jobs[run.Job].lock
			if lock == "" {
				continue
			}
			// A remote worker is stopped in time even if its instance is frozen.
			excuses := slices.Concat(when(w.rolledBackAround(run, "lock:"+lock), byFailover), when(!s.remote && w.frozenAround(run), byFreeze))
			if r.expose(s.kind+" runs with a lock", excuses...); len(excuses) == 0 {
				byLock[lock] = append(byLock[lock], holder{run: run})
			}
		}
	}
	for _, runs := range byWorker {
		w.excuseWorker(runs, s.remote, s.names)
	}
	for n, runs := range byJob {
		if s.jobs[n].fate == kept {
			r.counts[rowJobs]++
			if firstSuccess(runs) == nil {
				r.broken(rowLost, 1, "%s: job %d:%s", s.kind, n, w.describe(runs))
			}
		}
		for _, run := range runs {
			r.expose(s.kind+" runs", run.excuses()...)
		}
		judgeRuns(w, r, s.jobs[n].payload, runs)
	}
	for lock, holders := range byLock {
		slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(a.Start, b.Start) })
		runningAtMost(1)(holders, func(_ string, both ...holder) {
			r.broken(rowLockOverlap, 1, "%s: jobs %d and %d:%s%s", lock, both[0].Job, both[1].Job, w.describe([]*run{both[0].run, both[1].run}), w.circumstances(both[0].run))
		})
	}
}

// excuseWorker marks those runs of one worker process that its end may have left unanswered, if that end had a cause.
func (w *world) excuseWorker(runs []*run, remote bool, queues []string) {
	slices.SortFunc(runs, func(a, b *run) int { return cmp.Compare(b.End, a.End) })
	process, lastSeen := runs[0].process, time.Unix(0, runs[0].End)
	stopped, stalled := w.stoppedForLock(runs, queues...), remote && w.stalledLink(process, lastSeen)
	for i, r := range runs {
		unfinished, end := r.Outcome == ledger.Started, time.Unix(0, r.End)
		if unfinished {
			end = lastSeen
		}
		// A fault counts only if the process did not outlive it, and the run was not over well before it.
		endsLink := func(in *incident) bool {
			hit := in.unlinked == w.memberOf[process].outpost || in.process == process && in.late
			return hit && end.After(in.from.Add(-silence)) && lastSeen.Before(in.to.Add(startDelay))
		}
		onLink := remote && (unfinished || i < slots)
		switch {
		case r.Outcome == ledger.CallFailed:
			r.excuse = rowRepeatCall
		case onLink && slices.ContainsFunc(w.incidents, endsLink):
			r.excuse = rowRepeatLink
		// A process that is stopped still has its answers read, but for one that it had recorded and not yet written.
		case stopped && lastSeen.Sub(end) < 10*time.Millisecond:
			r.excuse = rowRepeatStopped
		case onLink && stalled && lastSeen.Sub(end) < 2*silence:
			r.excuse = rowRepeatStall
		}
	}
}
