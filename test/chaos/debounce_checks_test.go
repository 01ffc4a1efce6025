package chaos

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"

	"jobd/test/chaos/ledger"
)

const (
	rowLastPush        = "**Debounce: the last push did not run**"
	rowOlderPayload    = "**Debounce: an older payload ran after a newer**"
	rowNameOverlap     = "**Debounce: two runs of a name overlapped**"
	rowWrongEnd        = "**Debounce: a job did not end exactly once**"
	rowNames           = "Debounce: names whose last push was owed a run"
	rowDuringRun       = "Debounce: pushes during a run of their name"
	rowReplaced        = "Debounce: jobs replaced"
	rowDebounceExcused = "Debounce: overlaps and older payloads that a fault excused"
)

func (d *debounced) check(w *world, r *report) {
	byJob, ends, replacedBefore := w.runsByJob(d.queue, d.jobs), w.endsByJob(d.queue, d.jobs), r.counts[rowReplaced]
	for _, name := range d.names {
		var runs []*run
		history := ""
		for _, j := range name.jobs {
			runs = append(runs, byJob[j.n]...)
			for _, run := range byJob[j.n] {
				r.expose("Debounced runs", append(run.excuses(), when(w.stoppedForFault(run), "stopped during a fault")...)...)
			}
			history += fmt.Sprintf("\n\tjob %d, sent at %.3f s, confirmed %t, ended %v:%s", j.n, w.seconds(j.sent), j.fate == kept, ends[j.n], w.describe(byJob[j.n]))
			judgeRuns(w, r, j.payload, slices.DeleteFunc(slices.Clone(byJob[j.n]), w.stoppedForFault))
		}
		slices.SortStableFunc(runs, func(a, b *run) int { return cmp.Compare(a.Start, b.Start) })
		broken := func(row string) { r.broken(row, 1, "%s of %s:%s", name.name, d.queue, history) }

		stored := name.stored(ends)
		for i, j := range stored {
			if j.fate == kept {
				r.counts[rowJobs]++
			}
			if slices.ContainsFunc(runs, func(run *run) bool { return run.Start < j.sent && j.sent < run.End }) {
				r.counts[rowDuringRun]++
			}
			success := firstSuccess(byJob[j.n])
			if i == len(stored)-1 {
				r.counts[rowNames]++
				if success == nil || success.Start < j.sent || slices.Contains(ends[j.n], "replaced") {
					broken(rowLastPush)
				}
			}
			if slices.Equal(ends[j.n], []string{"replaced"}) {
				r.counts[rowReplaced]++
			} else if success == nil || !slices.Equal(ends[j.n], []string{"succeeded"}) {
				broken(rowWrongEnd)
			}
		}
		d.checkPairs(w, r, runs, broken)
	}
	assert.Greater(w.t, r.counts[rowReplaced], replacedBefore, "no job of %s was replaced", d.queue)
}

// stored are the jobs that Redis kept. Only the last push can be in doubt, and it was kept
// whole if any of its jobs has ended.
func (name *debounceName) stored(ends [][]string) []debouncedJob {
	doubtful := slices.IndexFunc(name.jobs, func(j debouncedJob) bool { return j.fate != kept })
	if doubtful < 0 || slices.ContainsFunc(name.jobs[doubtful:], func(j debouncedJob) bool { return len(ends[j.n]) > 0 }) {
		return name.jobs
	}
	return name.jobs[:doubtful]
}

// checkPairs compares each run of a name with every run that started before it.
func (d *debounced) checkPairs(w *world, r *report, runs []*run, broken func(row string)) {
	judge := func(row string, excused bool) {
		if excused {
			r.counts[rowDebounceExcused]++
		} else {
			broken(row)
		}
	}
	for i, later := range runs {
		for _, earlier := range runs[:i] {
			// A frozen instance starts a job that it had been allowed to start before.
			excused := w.frozenAround(later) && w.severedDuring(later, earlier.Start) ||
				w.rolledBackAround(earlier, "queue:"+d.queue) || w.rolledBackAround(later, "queue:"+d.queue)
			if later.Job < earlier.Job {
				judge(rowOlderPayload, excused)
			}
			// An instance that has lost its lease does not stop a debounced job.
			if later.Start < earlier.End {
				judge(rowNameOverlap, excused || w.severedDuring(earlier, later.Start))
			}
		}
	}
}

// stoppedForFault reports whether a run was cut short while its instance could not reach Redis in time.
// jobd then stops the worker of a job whose lock or ordered key might lapse, and the worker's
// jobs run again. An ordered key lasts as long as the lease.
func (w *world) stoppedForFault(r *run) bool {
	if r.Outcome != ledger.Started {
		return false
	}
	leaseAtRisk := strings.Contains(w.queues[r.queue], "ordered") && w.delayBefore(r.process, time.Unix(0, r.End).Add(brief), lease) > lease/4
	return leaseAtRisk || w.stoppedForLock([]*run{r}, r.queue) || w.anyAround(r, func(in *incident) bool { return in.process == r.process || in.outage })
}

// severedDuring reports whether a run's instance lost its hold on it, by a fault that began before a time.
func (w *world) severedDuring(r *run, before int64) bool {
	return w.anyAround(r, func(in *incident) bool { return in.process == r.process && w.severs(in) && in.from.UnixNano() < before })
}

// endsByJob has the types of the events that ended each job.
func (w *world) endsByJob(queue string, jobs int) [][]string {
	ends := make([][]string, jobs)
	for _, e := range w.events(queue) {
		if e.kind != "recovered" {
			ends[e.job] = append(ends[e.job], e.kind)
		}
	}
	return ends
}
