package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/test/chaos/ledger"
)

// run is a ledger's record, and what the faults make of it.
type run struct {
	ledger.Record
	process, queue string
	// inFlight: its instance may have held it unsettled on being severed.
	inFlight bool
	// atFailover: a failover may have lost its claim or its settlement.
	atFailover bool
	// late: it may have been claimed before a freeze or a failover that it started after.
	late bool
	// excuse is the row of any other cause for which its job may run again.
	excuse string
}

// excuses are those that a repeat of the run would have.
func (r *run) excuses() []string {
	return slices.Concat(when(r.inFlight, byInstance), when(r.atFailover, byFailover), when(r.excuse != "", strings.TrimPrefix(r.excuse, "Repeated: ")))
}

// runs reads a queue's ledgers, in order of start.
func (w *world) runs(queue string) (all []*run) {
	for _, process := range w.processes {
		records, err := ledger.Read(w.ledgerPath(process, queue))
		if !errors.Is(err, fs.ErrNotExist) {
			require.NoError(w.t, err)
		}
		var finished, started []*run
		open := map[[2]int64]*run{}
		for _, record := range records {
			id := [2]int64{record.Job, record.Start}
			r := open[id]
			if r == nil {
				r = &run{process: process, queue: queue}
				started = append(started, r)
			}
			if r.Record = record; r.Outcome == ledger.Started {
				open[id] = r
			} else {
				finished = append(finished, r)
			}
		}
		for _, in := range w.incidents {
			if in.process == process && w.severs(in) {
				exposed(started, finished, in, span{in.to, in.to}, func(r *run) { r.inFlight = r.inFlight || !w.unclaimed(in, r) })
			} else if slices.Contains(in.rolledBack, "queue:"+queue) {
				for _, lost := range in.lost {
					exposed(started, finished, in, lost, func(r *run) { r.atFailover = r.atFailover || !w.unclaimed(in, r) })
				}
			}
		}
		all = append(all, started...)
	}
	slices.SortStableFunc(all, func(a, b *run) int { return cmp.Compare(a.Start, b.Start) })
	return all
}

func (w *world) severs(in *incident) bool {
	return in.severed || in.stopped && slices.ContainsFunc(w.incidents, func(other *incident) bool {
		return other.outage && other.from.Before(in.to) && in.from.Before(other.to.Add(lease))
	}) && slices.ContainsFunc(w.logOf(in.process), func(line logLine) bool {
		return line.at.After(in.from) && (line.givesUpJobs() || strings.HasPrefix(line.message, saysGraceOver))
	})
}

// exposed marks one instance's runs that were unsettled at some time in a span of an incident.
//
// An instance holds at most slots jobs of a queue, and settles them in the order of
// their answers. So of the runs that had finished by then, only the last slots count,
// however recent the others are.
func exposed(started, finished []*run, in *incident, during span, mark func(*run)) {
	from, to := during.from.UnixNano(), during.to.UnixNano()
	first, _ := slices.BinarySearchFunc(finished, from, func(r *run, t int64) int { return cmp.Compare(r.End, t) })
	for _, r := range finished[max(0, first-slots):first] {
		mark(r)
	}
	// What was on its way to the handler starts afterwards.
	after := 0
	for _, r := range started {
		switch {
		case r.Start > to && after < slots && (in.late && r.Start < to+int64(startDelay) || in.severed && r.Start < to+int64(brief) || in.stopped):
			after++
			mark(r)
			r.late = r.late || in.late
		case r.Start <= to && (r.End >= from || r.Outcome == ledger.Started && r.End > from-int64(2*pastLease)):
			mark(r)
		}
	}
}

// around reports whether a fault was going on at some time from a run's admission to its end.
func (in *incident) around(r *run) bool {
	return in.overlaps(r.Start-int64(startDelay), r.End)
}

func (w *world) anyAround(r *run, matches func(*incident) bool) bool {
	return slices.ContainsFunc(w.incidents, func(in *incident) bool { return in.around(r) && matches(in) })
}

func (w *world) frozenAround(r *run) bool {
	return w.anyAround(r, func(in *incident) bool { return in.process == r.process && in.late })
}

// seconds is how far into the chaos run a time in Unix nanoseconds is.
func (w *world) seconds(t int64) float64 { return max(0, time.Unix(0, t).Sub(w.began).Seconds()) }

func (w *world) describe(runs []*run) (text string) {
	for _, r := range runs {
		text += fmt.Sprintf(" [%s attempt %d %s %.3f to %.3f s]", r.process, r.Attempt,
			[...]string{"unfinished", "succeeded", "failed", "waited", "failed with its call"}[r.Outcome], w.seconds(r.Start), w.seconds(r.End))
	}
	return text
}
