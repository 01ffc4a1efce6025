package worker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/queue"
)

// lose recovers a job from an instance that had so many claims.
func lose(p *Policy, j *job.Job, claims int, onTrial bool, now time.Time) queue.Settlement {
	return p.recover(j, job.Stamps{Lost: 1, FirstLost: "t"}, queue.Crash{Claims: claims, OnTrial: map[string]bool{"t": onTrial}}, now)
}

func TestLostInstancesNarrowAJobsGroupAndChargeNothing(t *testing.T) {
	j := &job.Job{MaxAttempts: 1}
	for _, group := range []int{0, 32, 8, 2, 1, 1} {
		s := lose(testPolicy(), j, 64, false, testNow)
		require.Equal(t, "queue", destination(s))
		require.Equal(t, job.Recovered, s.Outcome)
		require.Equal(t, group, j.Instances.Group)
		require.Zero(t, j.Attempts)
	}
	testPolicy().conclude(j, handler.Result{Status: handler.Failed}, notStopped, testNow)
	require.Zero(t, j.Instances, "a run that ends clears the job")
}

func TestItTakesTwoTrialsToChargeAJob(t *testing.T) {
	j := &job.Job{MaxAttempts: 1}
	for _, outcome := range []job.Outcome{job.Recovered, job.Dead} {
		s := lose(testPolicy(), j, 1, true, testNow)
		require.Equal(t, outcome, s.Outcome)
		require.Contains(t, s.Effects, queue.EndTrial("t"))
	}
}

func TestTheCulpritPaysForItsEarlierCrashes(t *testing.T) {
	j := &job.Job{MaxAttempts: 9, Bookkeeping: job.Bookkeeping{Instances: job.Suspicion{Crashes: 3}, Trials: 1}}
	require.Equal(t, "scheduled", destination(lose(testPolicy(), j, 1, true, testNow)))
	require.Equal(t, 4, j.Attempts)
}

func TestACrashedWorkersOldestJobRunsAloneNext(t *testing.T) {
	oldest, later := &job.Job{}, &job.Job{}
	require.False(t, blameForWorker(oldest, handler.Result{Sharers: 16}))
	require.Equal(t, 1, oldest.Workers.Group)
	for _, group := range []int{4, 1, 1} {
		require.False(t, blameForWorker(later, handler.Result{Sharers: 16, Behind: true}))
		require.Equal(t, group, later.Workers.Group)
	}
}

const simulationStep = 50 * time.Millisecond

// crashes simulates a queue of jobs with one attempt, one of which crashes whatever runs it.
type crashes struct {
	*testing.T
	policy  *Policy
	now     time.Time
	takes   map[*job.Job]time.Duration // until the job ends, or crashes
	culprit *job.Job

	waiting []*job.Job
	running []*attempt
	count   int
	dead    []*job.Job
}

// simulateCrashes runs step until every job has ended, for a range of seeds.
func simulateCrashes(t *testing.T, maxCrashes int, longestJob time.Duration, newStep func(*crashes) func()) {
	t.Parallel()
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			c := &crashes{T: t, policy: testPolicy(), now: testNow, takes: map[*job.Job]time.Duration{}}
			c.policy.Concurrency, c.policy.MaxAttempts = []int{2, 16, 64}[seed%3], 1
			longest := []time.Duration{100 * time.Millisecond, time.Second, longestJob}[rng.IntN(3)]
			var work time.Duration
			for range 3 * c.policy.Concurrency {
				j := &job.Job{}
				c.waiting, c.takes[j] = append(c.waiting, j), time.Duration(rng.Int64N(int64(longest)))
				work += c.takes[j] + suspectPause
			}
			c.culprit = c.waiting[rng.IntN(len(c.waiting))]
			c.takes[c.culprit] = []time.Duration{0, time.Second, 5 * time.Second}[rng.IntN(3)]

			for step := newStep(c); len(c.takes) > 0; c.now = c.now.Add(simulationStep) {
				step()
				require.LessOrEqual(t, c.count, maxCrashes)
				require.Less(t, c.now.Sub(testNow), work+time.Minute, "it takes longer than running the jobs one by one")
			}
			require.Len(t, c.dead, 1)
			require.Same(t, c.culprit, c.dead[0])
		})
	}
}

func (c *crashes) claim() *attempt {
	a := &attempt{Task: handler.Task{Job: c.waiting[0]}}
	c.waiting = c.waiting[1:]
	return a
}

func (c *crashes) start(a *attempt) { a.started, c.running = c.now, append(c.running, a) }

// advance ends the innocent jobs whose time is up. If the culprit's is, it returns all that ran.
func (c *crashes) advance(ended func(*attempt)) (crashed []*attempt) {
	over := func(a *attempt) bool { return c.now.Sub(a.started) > c.takes[a.Job] }
	if slices.ContainsFunc(c.running, func(a *attempt) bool { return a.Job == c.culprit && over(a) }) {
		crashed, c.running, c.count = c.running, nil, c.count+1
		return crashed
	}
	c.running = slices.DeleteFunc(c.running, func(a *attempt) bool {
		if !over(a) {
			return false
		}
		ended(a)
		delete(c.takes, a.Job)
		return true
	})
	return nil
}

func (c *crashes) settle(j *job.Job, s queue.Settlement) {
	if s.Outcome == job.Dead {
		c.dead = append(c.dead, j)
		delete(c.takes, j)
	} else {
		require.Zero(c, j.Attempts)
		c.waiting = slices.Insert(c.waiting, 0, j)
	}
}

func TestOnlyTheJobThatCrashesInstancesIsCharged(t *testing.T) {
	simulateCrashes(t, 8, 10*time.Second, func(c *crashes) func() {
		suspects := &probation{}
		return func() {
			crashed := c.advance(func(a *attempt) {
				if a.cohort != nil {
					suspects.leave(a.cohort)
				}
			})
			for _, a := range slices.Backward(crashed) {
				suspects = &probation{}
				c.settle(a.Job, lose(c.policy, a.Job, len(crashed), a.onTrial && c.now.Before(a.cohort.until), c.now))
			}
			var postponed []*job.Job
			for len(c.waiting) > 0 && len(c.running) < c.policy.Concurrency {
				a := c.claim()
				if a.Job.Instances.Crashes >= suspectAfter {
					if a.cohort = suspects.enter("work", a.Job.Instances, c.now); a.cohort == nil {
						postponed = append(postponed, a.Job)
						continue
					}
					a.onTrial = a.cohort.trial
				}
				c.start(a)
			}
			c.waiting = append(postponed, c.waiting...)
		}
	})
}

func TestOnlyTheJobThatCrashesASharedWorkerIsCharged(t *testing.T) {
	simulateCrashes(t, 9, 10*time.Second, func(c *crashes) func() {
		var suspects lineup
		var lastShared time.Time
		return func() {
			if len(c.running) > 1 {
				lastShared = c.now
			}
			crashed := c.advance(suspects.leave)
			for i, a := range crashed {
				a.took, a.Result = c.now.Sub(a.started), handler.Result{Status: handler.Crashed, Sharers: len(crashed), Behind: i > 0}
				if lastShared.After(a.started) {
					a.Result.Sharers = max(2, len(crashed))
				}
			}
			spareSurvivors(crashed)
			for _, a := range slices.Backward(crashed) {
				suspects.leave(a)
				s, _ := c.policy.conclude(a.Job, a.Result, notStopped, c.now)
				c.settle(a.Job, s)
			}
			if !suspects.active(c.now) {
				for range min(len(c.waiting), c.policy.Concurrency-len(c.running)) {
					if a := c.claim(); a.Job.Workers.Group > 0 {
						suspects.add(a, c.now)
					} else {
						c.start(a)
					}
				}
			}
			if len(suspects.waiting) > 0 {
				for _, a := range suspects.next(len(c.running), c.policy.Concurrency-len(c.running), c.now) {
					c.start(a)
				}
			}
		}
	})
}
