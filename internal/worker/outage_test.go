package worker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/queue"
)

// outageRun takes a queue through a loop's own decisions, with a list in place of Redis.
// It needs a synctest bubble.
type outageRun struct {
	*loop
	rng      *rand.Rand
	waiting  []*job.Job
	later    map[*job.Job]time.Time
	requests int
	ended    map[job.Outcome]int
}

func newOutageRun(jobs, maxAttempts int) *outageRun {
	r := &outageRun{
		loop: &loop{Worker: &Worker{}, gates: &gates{}}, rng: rand.New(rand.NewPCG(1, 0)),
		later: map[*job.Job]time.Time{}, ended: map[job.Outcome]int{},
	}
	r.Policy, r.Shared = *testPolicy(), &Shared{}
	r.Policy.MaxAttempts, r.breakers = maxAttempts, newBreakers(&r.Policy, zap.NewNop())
	for i := range jobs {
		r.waiting = append(r.waiting, &job.Job{Bookkeeping: job.Bookkeeping{Ref: fmt.Sprint(i)}})
	}
	return r
}

// run serves the queue for so long, with a handler that answers within a step.
func (r *outageRun) run(d time.Duration, refuses func(*job.Job) bool) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(simulationStep) {
		for j, at := range r.later {
			if due(at, time.Now()) {
				r.waiting = slices.Insert(r.waiting, 0, j)
				delete(r.later, j)
			}
		}
		room, _ := r.breakers.queue.room(0, time.Now())
		if room = min(room, r.Policy.Concurrency, len(r.waiting)); room > 0 {
			r.serve(room, refuses)
		}
	}
}

func (r *outageRun) serve(count int, refuses func(*job.Job) bool) {
	now, probe, index := time.Now(), r.breakers.queue.nextProbe(), 0
	if probe != nil && *probe > 0 { // This is the choice of probe_index.
		depth := r.rng.IntN(min(len(r.waiting), 64))
		index = []int{depth, len(r.waiting) - 1, len(r.waiting) - 1 - depth, len(r.waiting) - 1}[*probe%4]
	}
	claimed := slices.Clone(r.waiting[index : index+count])
	r.waiting = slices.Delete(r.waiting, index, index+count)

	var started []*attempt
	for _, j := range claimed {
		a := &attempt{Task: handler.Task{Job: j}, claim: &queue.Claim{}, probe: probe != nil}
		if j.Refusals > 0 && j.Attempts >= r.Policy.MaxAttempts && !r.breakers.excuses(j, now.Sub(j.LastErrorAt), now) {
			r.ended[job.Dead]++
		} else if r.triage(a, now) {
			started = append(started, a)
		}
	}
	for _, a := range started {
		if r.requests++; a.probe {
			r.breakers.queue.probeStarted(now)
		}
		if a.Result.Status = handler.Succeeded; refuses(a.Job) {
			a.Result.Status = handler.Unavailable
		}
		excused, _ := r.breakers.observe(a, now)
		switch s := r.conclude(a, excused, now); destination(s) {
		case "queue":
			r.waiting = slices.Insert(r.waiting, index, a.Job)
		case "scheduled":
			r.later[a.Job] = a.Job.NotBefore()
		case "postponed":
			r.later[a.Job] = now.Add(outageGrace)
		default:
			r.ended[s.Outcome]++
		}
	}
}

func TestAnOutageKillsNoJobAndCostsFewRequests(t *testing.T) {
	for _, maxAttempts := range []int{1, 3} {
		synctest.Test(t, func(t *testing.T) {
			const jobs = 2000
			r := newOutageRun(jobs, maxAttempts)
			r.run(time.Minute, func(*job.Job) bool { return true })
			require.Less(t, r.requests, 60)
			require.Empty(t, r.ended)

			r.run(10*time.Second, func(j *job.Job) bool {
				require.Zero(t, j.Attempts, "the attempts that were spent before the breaker opened are given back")
				return false
			})
			require.Equal(t, map[job.Outcome]int{job.Succeeded: jobs}, r.ended)
		})
	}
}

func TestJobsThatAreAlwaysRefusedCannotHoldAQueue(t *testing.T) {
	for _, bad := range []int{1, jobsToOpen, 12, 50} {
		t.Run(fmt.Sprint(bad), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const good = 1000
				r := newOutageRun(bad+good, 3)
				refused := slices.Clone(r.waiting[:bad])
				r.run(15*time.Second, func(j *job.Job) bool { return slices.Contains(refused, j) })
				require.Equal(t, good, r.ended[job.Succeeded])
			})
		})
	}
}
