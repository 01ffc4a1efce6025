package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// cronN is the YAML for one entry named n, whose jobs go to q.
func cronN(schedule, settings string) string {
	return fmt.Sprintf("cron: {n: {queue: q, schedule: %q, %s}}", schedule, settings)
}

func TestOneJobForEachTickAsTheLeaderChanges(t *testing.T) {
	w := newWorld(t)
	const step = 2 * time.Second
	config := cronN("@every 2s", "overlap: allow")
	ticks := func() []string { return w.list("queue:q") }
	more := func() {
		n := len(ticks())
		w.until("another tick", func() bool { return len(ticks()) > n })
	}
	a := w.serve(config)
	a.waitMetric("jobd_leader", 1)
	b := w.serve(config)
	more()
	a.kill()
	more()
	b.waitMetric("jobd_leader", 1)
	a = w.serve(config)
	more()
	b.stop()
	a.waitMetric("jobd_leader", 1)
	more()

	var last time.Time
	for _, entry := range slices.Backward(ticks()) {
		tick, err := time.Parse(time.RFC3339, strings.TrimPrefix(gjson.Get(entry, "id").Str, "n@"))
		require.NoError(t, err)
		if !last.IsZero() {
			require.Equal(t, step, tick.Sub(last))
		}
		last = tick
	}
}

func TestTheLatestMissedTickRunsOnce(t *testing.T) {
	w := newWorld(t)
	w.settings = cronN("@yearly", "overlap: allow")
	w.do("SET", "queue:q:cron:n", "1000 1000 0 UTC @yearly")
	require.Equal(t, "1971-01-01T00:00:00Z", gjson.Get(w.jobd("cron", "list", "--json"), "0.due").Str)
	in := w.serve(queueQ(byURL))
	w.serve(queueQ(byURL))
	w.waitRuns(1)
	year := time.Date(time.Now().UTC().Year(), 1, 1, 0, 0, 0, 0, time.UTC)
	require.Equal(t, attempts{"n@" + year.Format(time.RFC3339): {1}}, attemptsBy(id, w.drained()))
	in.waitMetric(`jobd_cron_due_timestamp_seconds{name="n"}`, float64(year.AddDate(1, 0, 0).Unix()))
	require.GreaterOrEqual(t, in.metric(`jobd_cron_last_success_timestamp_seconds{name="n"}`), float64(year.Unix()))
	require.Contains(t, w.jobd("cron", "list"), year.Format(time.RFC3339))
}

func TestCronSkipsWhileItsJobIsUnfinished(t *testing.T) {
	w := newWorld(t)
	release := make(chan struct{})
	w.handle(func(r *run) error { return r.hold(release) })
	in := w.serve(queueQ(byURL), cronN("@yearly", ""))
	in.reload("@yearly", "@every 1s", "reloaded")
	w.waitRuns(1)
	in.waitLog("skipped a cron tick")
	out, err := w.command("cron", "run", "n", "-c", in.name+".yaml").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "n was not run: an earlier job is unfinished")
	require.Len(t, w.runs(), 1)

	close(release)
	w.waitRuns(2)
	in.reload("cron:", "x-cron:", "reloaded")
	w.drained()
	_, page := in.get("/metrics")
	require.NotContains(t, page, "jobd_cron_")
}

// useCron has an instance that serves no queue make up for one missed tick, and then runs the entry by hand.
func useCron(w *tour) {
	defer func(settings string) { w.settings = settings }(w.settings)
	w.settings += "\n" + cronN("@yearly", `job: {id: "{cron}"}`)
	w.do("SET", w.companion("queue:q", "cron:n"), "1000 1000 0 UTC @yearly")
	ticker := w.serve()
	w.until("the tick's job to succeed", func() bool { return ticker.metric(`jobd_cron_last_success_timestamp_seconds{name="n"}`) > 0 })
	ticker.stop()
	w.jobd("cron", "run", "n")
	w.want["{cron}"] = []int{1, 1}
}
