package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"jobd/test/chaos/ledger"
)

const (
	streamKey, streamQueue = "orders", "triggered"
	// triggers is the part of every instance's file that feeds streamQueue.
	triggers = "triggers: [{stream: " + streamKey + ", queue: " + streamQueue + "}]\n"

	rowEntries = "Stream entries that Redis confirmed"
)

// streamed is the workload of a stream trigger: each entry makes one job.
type streamed struct {
	fates []fate // by job number
}

func (*streamed) queues() map[string]string { return map[string]string{streamQueue: quickRetries} }

func (*streamed) otherKeys() []string { return []string{streamKey} }

func (s *streamed) produce(w *world) {
	const addEntries = `for n = ARGV[1], ARGV[1] + ARGV[2] - 1 do redis.call('XADD', KEYS[1], '*', 'entry', n) end return 1`
	rng := rand.New(rand.NewPCG(w.seed, 101))
	for w.calm.Err() == nil {
		count := 1 + rng.IntN(20)
		added := w.write(streamKey, "eval", addEntries, 1, streamKey, len(s.fates), count)
		s.fates = append(s.fates, slices.Repeat([]fate{added}, count)...)
		w.pause(25 * time.Millisecond)
	}
	// The drain sees only what has reached a queue. What never does is reported as lost.
	for start := time.Now(); !w.streamConsumed() && time.Since(start) < patience; {
		time.Sleep(50 * time.Millisecond)
	}
}

func (w *world) streamConsumed() bool {
	last := w.client.XRevRangeN(w.t.Context(), streamKey, "+", "-", 1).Val()
	groups := w.client.XInfoGroups(w.t.Context(), streamKey).Val()
	return len(last) == 1 && len(groups) == 1 && groups[0].Pending == 0 && groups[0].LastDeliveredID == last[0].ID
}

func (s *streamed) check(w *world, r *report) {
	for n, runs := range w.runsByJob(streamQueue, len(s.fates)) {
		if s.fates[n] == kept {
			r.counts[rowJobs]++
			r.counts[rowEntries]++
			if firstSuccess(runs) == nil {
				r.broken(rowLost, 1, "entry %d:%s", n, w.describe(runs))
			}
		}
		// A second job for the entry would have a ref of its own.
		judgeRuns(w, r, fmt.Sprintf(`{"entry":"%d"}`, n), runs)
	}
}

func (w *world) runsByJob(queue string, jobs int) [][]*run {
	byJob := make([][]*run, jobs)
	for _, run := range w.runs(queue) {
		byJob[run.Job] = append(byJob[run.Job], run)
	}
	return byJob
}

func firstSuccess(runs []*run) *run {
	if i := slices.IndexFunc(runs, func(r *run) bool { return r.Outcome == ledger.Succeeded }); i >= 0 {
		return runs[i]
	}
	return nil
}

// judgeRuns checks that runs are of one job with that payload, and that each repeat has an excuse.
func judgeRuns(w *world, r *report, payload string, runs []*run) {
	for i, run := range runs {
		if run.Payload != ledger.Hash([]byte(payload)) {
			r.broken(rowPayload, 1, "%s:%s", payload, w.describe(runs))
		}
		if i > 0 {
			judgeRerun(w, r, push{}, runs, runs[i-1], run)
		}
	}
}
