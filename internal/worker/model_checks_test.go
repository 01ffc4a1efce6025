package worker

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
)

// readEvents brings the outcomes up to date. An event is written in the step that it tells of.
func (m *model) readEvents() {
	for _, name := range modelQueues {
		events, err := m.direct.Client().XRange(m.Context(), queue.New(m.direct, name).Companion("events"), cmp.Or(m.cursors[name], "-"), "+").Result()
		require.NoError(m, err)
		for _, event := range events {
			id := gjson.Get(event.Values["data"].(string), "id").Str
			m.outcomes[id], m.cursors[name] = append(m.outcomes[id], job.Outcome(event.Values["type"].(string))), "("+event.ID
		}
	}
}

func (m *model) has(n *node, outcome job.Outcome) bool {
	return slices.Contains(m.outcomes[n.id], outcome)
}

// mayHaveEnded reports whether a child and its stages have a history that fits an element of "results".
func (m *model) mayHaveEnded(n *node, end gjson.Result) bool {
	outcome := job.Outcome(end.Get("outcome").Str)
	switch {
	case outcome != job.Succeeded && (m.has(n, outcome) || outcome == job.Cancelled && n.removed > 0):
		return true
	case !m.has(n, job.Succeeded):
		return false
	case n.then != nil:
		return m.mayHaveEnded(n.then, end)
	}
	return outcome == job.Succeeded && end.Get("result").Str == n.id
}

// checkStart is for a job that is about to run.
func (m *model) checkStart(j *job.Job) {
	m.readEvents()
	n, resumed := m.nodes[j.ID], gjson.ParseBytes(j.Resumed())
	// A job that is launched anew starts over, and with it the children that it makes.
	if !n.root.disturbed {
		require.False(m, m.has(n, job.Succeeded), "%s runs again after its success", n.id)
		require.GreaterOrEqual(m, int(gjson.ParseBytes(j.State).Int()), n.savedAt, "%s has lost a checkpoint", n.id)
	}
	require.NotEqual(m, "duplicate", n.fate)
	require.True(m, n.fate != "expires" || m.has(n, job.Recovered), "%s runs although it has expired, and no lost instance may have started it", n.id)
	switch {
	case j.Wait == nil:
		require.NotEqual(m, "declared", n.wait, "%s runs before its children", n.id)
	case n.wait == "time":
		require.Equal(m, `{"by":"time"}`, resumed.Raw)
		require.False(m, queue.New(m.db, n.queue).Now().Add(store.StepThreshold).Before(j.Wait.Until))
	case n.wait == "signal":
		require.Equal(m, `{"by":"signal","signal":"go","value":"`+n.id+`"}`, resumed.Raw)
	default:
		ends, failed := resumed.Get("results").Array(), 0
		require.Len(m, ends, len(n.children), "%s is told %s", n.id, resumed.Raw)
		for i, end := range ends {
			require.True(m, m.mayHaveEnded(n.children[i], end), "%s is told %s of %s, which has had %s", n.id, end.Raw, n.children[i].id, m.outcomes[n.children[i].id])
			if end.Get("outcome").Str != string(job.Succeeded) {
				failed++
			}
		}
		require.Equal(m, []int64{int64(len(ends) - failed), int64(failed)}, []int64{resumed.Get("succeeded").Int(), resumed.Get("failed").Int()})
		require.True(m, n.tolerant || failed == 0, "%s runs although a child has failed", n.id)
	}
}

var (
	lastingKey = regexp.MustCompile(`:(state|events|tally|lost|unique:taken|sent:.*|signal:.*|trial:.*)$`)
	// A dead job keeps its family.
	keyOfTheDead = regexp.MustCompile(`:(dead|families|(family|members|ends|failed):.*)$`)
)

// keysLeft lists the queues' keys that should end with their jobs.
func (m *model) keysLeft(besideTheDead bool) (left []string) {
	for _, name := range slices.Concat(modelQueues, modelQueues) {
		q := queue.New(m.direct, name)
		keys, err := m.direct.Client().Eval(m.Context(), "return redis.call('KEYS', ARGV[1])", []string{q.Key()}, "*"+store.QuoteGlob(q.Key())+"*").StringSlice()
		require.NoError(m, err)
		left = append(left, slices.DeleteFunc(keys, func(key string) bool {
			return lastingKey.MatchString(key) || besideTheDead && keyOfTheDead.MatchString(key)
		})...)
	}
	return left
}

// checkEnd retries dead roots and dead children until every tree that can succeed has, and then purges the rest.
func (m *model) checkEnd() {
	unfinished := func() (ids []string) {
		m.readEvents()
		for _, n := range m.roots {
			if !n.disturbed && !m.has(n, job.Succeeded) {
				ids = append(ids, n.id)
			}
		}
		return ids
	}
	for round := 0; len(unfinished()) > 0; round++ {
		require.Less(m, round, 20, "the trees %s do not finish", unfinished())
		m.operate(modelQueues[round%2], inspect.StateDead, inspect.Retry(0), 1, func(*job.Job) {})
		m.drain()
	}
	succeeded, saved := 0, 0
	for _, n := range m.nodes {
		history := m.outcomes[n.id]
		if saved += n.savedAt; n.root == n {
			require.True(m, n.removed > 0 || len(history) > 0 && history[len(history)-1].Ends(), "%s has not ended: %s", n.id, history)
		}
		if count := strings.Count(fmt.Sprint(history), string(job.Succeeded)); !n.root.disturbed {
			require.LessOrEqual(m, count, 1, "%s has had %s", n.id, history)
			succeeded += count
		}
	}
	require.Greater(m, min(succeeded, saved), 10, "the model has done too little to show anything")

	for _, name := range modelQueues {
		m.operate(name, inspect.StateDead, inspect.Purge(), 1, func(*job.Job) {})
	}
	m.drain()
	require.Empty(m, m.keysLeft(false))
}
