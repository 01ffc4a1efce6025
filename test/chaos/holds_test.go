package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"jobd/test/chaos/ledger"
)

const (
	holdQueue = ledger.FlowPrefix + "held"
	// holdTime leaves most of a second in which no start can stem from an earlier admission.
	holdTime = startDelay + 800*time.Millisecond
	holdKeys = 3

	rowHoldIgnored = "**Workflows: a job started during a hold**"
)

// holding is the workload of hold: a steady flow of jobs, of which a few hold up their queue or their key.
type holding struct {
	jobs []holdingJob // by job number
}

type holdingJob struct {
	// scope is what its wait holds, if it has one.
	scope string
	fate  fate
}

func (*holding) queues() map[string]string {
	return map[string]string{holdQueue: quickRetries + ", " + wholeHistory + ", per_key: {rate: 1000/1s}"}
}

func (*holding) otherKeys() []string { return nil }

func (h *holding) produce(w *world) {
	const key, burst = "queue:" + holdQueue, 2 * holdKeys
	rng := rand.New(rand.NewPCG(w.seed, 105))
	for round := 0; w.calm.Err() == nil; round++ {
		command, jobs := []any{"lpush", key}, make([]holdingJob, burst)
		holder := rng.IntN(burst)
		if round%15 == 0 {
			jobs[holder].scope = []string{"queue", "key"}[round/15%2]
		}
		for i, j := range jobs {
			n, steps := len(h.jobs)+i, ""
			if j.scope != "" {
				steps = fmt.Sprintf(`{"wait":{"for":"%dms","hold":%q}},`, holdTime.Milliseconds(), j.scope)
			}
			command = append(command, fmt.Sprintf(`{"id":"%d","key":"g%d","payload":{"steps":[%s{}]}}`, n, n%holdKeys, steps))
		}
		pushed := w.write(key, command...)
		for _, j := range jobs {
			h.jobs = append(h.jobs, holdingJob{j.scope, pushed})
		}
		w.pause(200 * time.Millisecond)
	}
}

func (h *holding) check(w *world, r *report) {
	byJob := w.runsByJob(holdQueue, len(h.jobs))
	for n, runs := range byJob {
		if h.jobs[n].fate == kept {
			if r.counts[rowJobs]++; firstSuccess(runs) == nil {
				r.broken(rowLost, 1, "job %d of %s:%s", n, holdQueue, w.describe(runs))
			}
		}
		for i := 1; i < len(runs); i++ {
			if resumes := runs[i-1].Outcome == ledger.Waited && runs[i].Outcome != ledger.Waited; !resumes {
				judgeRerun(w, r, push{}, runs, runs[i-1], runs[i])
			}
		}
	}
	all := slices.Concat(byJob...)
	for _, e := range w.events(holdQueue) {
		if e.kind != "suspended" {
			continue
		}
		r.counts[flowRow+"holds"]++
		// The event is written with the hold, which therefore lasted from then.
		for _, other := range all {
			held := h.jobs[e.job].scope == "queue" || int(other.Job)%holdKeys == e.job%holdKeys
			if held && e.latest() < w.earliestAdmission(other) && other.Start < e.at+int64(holdTime-brief) && !w.rolledBackAround(other, "queue:"+holdQueue) {
				r.broken(rowHoldIgnored, 1, "job %d%s, in the hold of job %d on its %s from %.3f s%s",
					other.Job, w.describe([]*run{other}), e.job, h.jobs[e.job].scope, w.seconds(e.at), w.circumstances(other))
			}
		}
	}
}
