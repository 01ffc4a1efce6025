package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/queue"
)

var (
	testPolicy = Policy{MaxAttempts: 3, Timeout: time.Minute, Backoff: job.Backoff{Base: 2 * time.Second, Max: time.Hour}}
	testNow    = time.Unix(1_800_000_000, 0)
)

func claimed(members string) []byte { return []byte(`{"jobd":{"claim":"t"},` + members + `}`) }

func TestTriage(t *testing.T) {
	for name, c := range map[string]struct {
		entry    string
		runs     bool
		to       queue.Place
		outcome  job.Outcome
		attempts int
	}{
		"plain":               {entry: `"payload":1`, runs: true},
		"delayed":             {entry: `"delay":1`, to: queue.Scheduled},
		"delay already over":  {entry: `"delay":1,"enqueued_at":1799999999`, runs: true},
		"expired":             {entry: `"expires_at":1799999999`, outcome: job.Expired},
		"started before that": {entry: `"expires_at":1799999999,"jobd":{"started":true}`, runs: true},
		"malformed":           {entry: `"to":1`, to: queue.Dead, outcome: job.Dead},
		"recovered":           {entry: `"jobd":{"lost":"s"},"attempts":1`, to: queue.Scheduled, outcome: job.Recovered, attempts: 2},
		"recovered too often": {entry: `"jobd":{"lost":"s"},"attempts":2`, to: queue.Dead, outcome: job.Dead, attempts: 3},
		"back from the dead":  {entry: `"attempts":3,"dead_lettered_at":1799999999`, runs: true},
	} {
		t.Run(name, func(t *testing.T) {
			s, runs := testPolicy.triage(claimed(c.entry), testNow)
			require.Equal(t, c.attempts, s.Job.Attempts)
			require.Equal(t, c.runs, runs)
			require.Equal(t, c.to, s.To)
			require.Equal(t, c.outcome, s.Outcome)
		})
	}
}

func TestConclude(t *testing.T) {
	for name, c := range map[string]struct {
		result   handler.Result
		stopped  cause
		to       queue.Place
		attempts int
		wait     time.Duration // at least, and less than a quarter more
		error    string
	}{
		"succeeded":            {result: handler.Result{Status: handler.Succeeded}, attempts: 2},
		"succeeded at the gun": {result: handler.Result{Status: handler.Succeeded}, stopped: timedOut, attempts: 2},
		"failed":               {result: handler.Result{Status: handler.Failed, Error: "no"}, to: queue.Scheduled, attempts: 2, wait: 4 * time.Second, error: "no"},
		"asked for a pause":    {result: handler.Result{Status: handler.Failed, RetryAfter: time.Hour}, to: queue.Scheduled, attempts: 2, wait: time.Hour},
		"rejected":             {result: handler.Result{Status: handler.Rejected}, to: queue.Dead, attempts: 2},
		"timed out":            {result: handler.Result{Status: handler.Stopped}, stopped: timedOut, to: queue.Scheduled, attempts: 2, wait: 4 * time.Second, error: "timed out after 1m"},
		"shut down":            {result: handler.Result{Status: handler.Failed}, stopped: withdrawn, to: queue.Waiting, attempts: 1},
		"interrupted":          {result: handler.Result{Status: handler.Interrupted}, to: queue.Waiting, attempts: 1},
		"unreachable":          {result: handler.Result{Status: handler.Unreachable}, to: queue.Waiting, attempts: 1},
	} {
		t.Run(name, func(t *testing.T) {
			j := &job.Job{Attempts: 1}
			v := testPolicy.conclude(j, c.result, c.stopped, testNow)
			require.Equal(t, c.to, v.To)
			require.Equal(t, c.attempts, j.Attempts)
			require.Equal(t, c.error, j.LastError)
			if c.to == queue.Scheduled {
				require.WithinRange(t, v.At, testNow.Add(c.wait), testNow.Add(c.wait*5/4))
			}
		})
	}
}
