package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/limit"
	"jobd/internal/queue"
)

var testNow = time.Unix(1_800_000_000, 0)

func testPolicy() *Policy {
	return &Policy{
		Queue: "work", Concurrency: 16, MaxAttempts: 3, Timeout: time.Minute, Breaker: true,
		Backoff: job.Backoff{Base: 2 * time.Second, Max: time.Hour}, LockTTL: time.Minute, CacheTTL: time.Hour,
	}
}

func claimedEntry(members string) []byte { return []byte(`{"jobd":{"claim":"t"},` + members + `}`) }

// destination names where a settlement sends its job, and is empty if it sends it nowhere.
func destination(s queue.Settlement) string {
	for _, effect := range s.Effects {
		switch effect := effect.(type) {
		case queue.Requeue:
			return "queue"
		case queue.Schedule:
			return "scheduled"
		case queue.Postpone:
			return "postponed"
		case queue.Bury:
			return "dead"
		case queue.Forward:
			return "outbox"
		case queue.Park:
			return string(effect.List)
		}
	}
	return ""
}

func TestTriage(t *testing.T) {
	for name, c := range map[string]struct {
		entry    string
		runs     bool
		to       string
		outcome  job.Outcome
		attempts int
	}{
		"plain":                {entry: `"payload":1`, runs: true},
		"delayed":              {entry: `"delay":1`, to: "scheduled"},
		"delay already over":   {entry: `"delay":1,"enqueued_at":1799999999`, runs: true},
		"expired":              {entry: `"expires_at":1799999999`, outcome: job.Expired},
		"started before that":  {entry: `"expires_at":1799999999,"jobd":{"started":true}`, runs: true},
		"malformed":            {entry: `"to":1`, to: "dead", outcome: job.Dead},
		"back from the dead":   {entry: `"attempts":3,"dead_lettered_at":1799999999,"jobd":{"refusals":3}`, runs: true},
		"refused to the last":  {entry: `"attempts":3,"jobd":{"refusals":1}`, to: "dead", outcome: job.Dead, attempts: 3},
		"refused, tries left":  {entry: `"attempts":2,"jobd":{"refusals":2}`, runs: true, attempts: 2},
		"limit lowered lately": {entry: `"attempts":5`, runs: true, attempts: 5},
	} {
		t.Run(name, func(t *testing.T) {
			s, _, runs := parse(&queue.Claim{Entry: claimedEntry(c.entry)}, testNow)
			j := s.Job
			if runs {
				s, runs = testPolicy().triage(j, testNow)
			}
			require.Equal(t, c.attempts, j.Attempts)
			require.Equal(t, c.runs, runs)
			require.Equal(t, c.to, destination(s))
			require.Equal(t, c.outcome, s.Outcome)
			require.Equal(t, "t", j.Ref)
		})
	}
}

func TestConclude(t *testing.T) {
	const again, timeout = "again", "timed out after 1m"
	type result = handler.Result
	for name, c := range map[string]struct {
		result   result
		stopped  cause
		to       string
		attempts int
		wait     time.Duration // at least, and less than a quarter more
		error    string
	}{
		"succeeded":              {result: result{Status: handler.Succeeded}, attempts: 2},
		"succeeded just in time": {result: result{Status: handler.Succeeded}, stopped: timedOut, attempts: 2},
		"failed":                 {result: result{Status: handler.Failed, Error: "no"}, to: "scheduled", attempts: 2, wait: 4 * time.Second, error: "no"},
		"asked for a pause":      {result: result{Status: handler.Failed, RetryAfter: time.Hour}, to: "scheduled", attempts: 2, wait: time.Hour},
		"rejected":               {result: result{Status: handler.Rejected}, to: "dead", attempts: 2},
		"unavailable":            {result: result{Status: handler.Unavailable}, to: "scheduled", attempts: 2, wait: 4 * time.Second},
		"timed out":              {result: result{Status: handler.Stopped}, stopped: timedOut, to: "scheduled", attempts: 2, wait: 4 * time.Second, error: timeout},
		"timed out with output":  {result: result{Status: handler.Failed, Error: "x"}, stopped: timedOut, to: "scheduled", attempts: 2, wait: 4 * time.Second, error: timeout + ": x"},
		"crashed alone":          {result: result{Status: handler.Crashed, Sharers: 1}, to: "scheduled", attempts: 2, wait: 4 * time.Second},
		"crashed with others":    {result: result{Status: handler.Crashed, Sharers: 2}, to: again, attempts: 1},
		"crashed at a shutdown":  {result: result{Status: handler.Crashed, Sharers: 1}, stopped: withdrawn, to: again, attempts: 1},
		"failed at a shutdown":   {result: result{Status: handler.Failed}, stopped: withdrawn, to: again, attempts: 1},
		"refused at a shutdown":  {result: result{Status: handler.Unavailable}, stopped: withdrawn, to: again, attempts: 1},
		"interrupted":            {result: result{Status: handler.Interrupted}, to: again, attempts: 1},
	} {
		t.Run(name, func(t *testing.T) {
			j := &job.Job{Attempts: 1}
			s, putBack := testPolicy().conclude(j, c.result, c.stopped, testNow)
			require.Equal(t, c.to == again, putBack)
			if !putBack {
				require.Equal(t, c.to, destination(s))
			}
			require.Equal(t, c.attempts, j.Attempts)
			require.Equal(t, c.error, j.LastError)
			require.True(t, j.Started)
			if c.to == "scheduled" {
				require.Equal(t, job.Failed, s.Outcome)
				require.WithinRange(t, j.RetryAfter, testNow.Add(c.wait), testNow.Add(c.wait*5/4))
			}
		})
	}
}

func TestAJobsOwnLimitsComeBeforeTheQueues(t *testing.T) {
	j := &job.Job{MaxAttempts: 1, Timeout: time.Second}
	s, _ := testPolicy().conclude(j, handler.Result{Status: handler.Stopped}, timedOut, testNow)
	require.Equal(t, job.Dead, s.Outcome)
	require.Equal(t, "timed out after 1s", j.LastError)
}

func TestATimeoutBehindAnotherJobIsExcusedOncePerAttempt(t *testing.T) {
	j := &job.Job{}
	for _, attempts := range []int{0, 1, 1, 2} {
		testPolicy().conclude(j, handler.Result{Status: handler.Stopped, Behind: true}, timedOut, testNow)
		require.Equal(t, attempts, j.Attempts)
	}
}

func TestASuccessForwardsItsNextStages(t *testing.T) {
	s, _, _ := parse(&queue.Claim{Entry: claimedEntry(`"then":[{"queue":"a"},{"queue":"b"}]`)}, testNow)
	s = testPolicy().succeed(s.Job, handler.Result{Output: []byte("42")}, testNow)
	require.Equal(t, job.Succeeded, s.Outcome)
	require.Equal(t, "outbox", destination(s))
	require.Len(t, s.Effects, 2)
	require.Nil(t, testPolicy().succeed(&job.Job{}, handler.Result{Output: []byte("42")}, testNow).Result, "nothing reads it")
}

func TestARefusalOfTheLastAttemptWaitsForSignsOfAnOutage(t *testing.T) {
	for to, change := range map[string]func(*Policy){
		"postponed": func(*Policy) {},
		"scheduled": func(p *Policy) { p.PerKey = &limit.PerKey{} },
		"dead":      func(p *Policy) { p.Breaker = false },
	} {
		p, j := testPolicy(), &job.Job{Attempts: 2}
		change(p)
		s, _ := p.conclude(j, handler.Result{Status: handler.Unavailable, Error: "503"}, notStopped, testNow)
		require.Equal(t, to, destination(s))
		if p.Breaker {
			s, _ = p.triage(j, testNow.Add(outageGrace))
		}
		require.Equal(t, job.Dead, s.Outcome, to)
		require.Equal(t, "503", j.LastError)
	}
}

func TestAnotherFailureMakesEarlierRefusalsFinal(t *testing.T) {
	j := &job.Job{}
	testPolicy().conclude(j, handler.Result{Status: handler.Unavailable}, notStopped, testNow)
	require.Equal(t, 1, j.Refusals)
	testPolicy().conclude(j, handler.Result{Status: handler.Failed}, notStopped, testNow)
	require.Zero(t, j.Refusals)
}

func TestAnExcusedJobKeepsItsPlaceUnlessItWouldHoldUpOthers(t *testing.T) {
	for name, c := range map[string]struct {
		retryAfter time.Duration
		probe      *queue.Probe
		moved      bool
	}{
		"plain":            {},
		"short pause":      {retryAfter: maxRetryAfter, probe: &queue.Probe{}},
		"long pause":       {retryAfter: time.Hour, moved: true},
		"first of its key": {probe: &queue.Probe{Ordered: true}, moved: true},
	} {
		j := &job.Job{}
		_, moved := testPolicy().excuse(j, c.retryAfter, c.probe, testNow)
		require.Equal(t, c.moved, moved, name)
		require.Equal(t, c.moved, j.RetryAfter.After(testNow), name)
		require.Zero(t, j.Attempts, name)
		require.True(t, j.Refused, name)
	}
}
