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

// ticksByName reads the ticks of the jobs that wait in the queues, in order of time.
func (w *world) ticksByName(queues ...string) map[string][]time.Time {
	ticks := map[string][]time.Time{}
	for _, queue := range queues {
		for _, entry := range w.list("queue:" + queue) {
			name, text, _ := strings.Cut(gjson.Get(entry, "id").Str, "@")
			tick, err := time.Parse(time.RFC3339, text)
			require.NoError(w.t, err)
			ticks[name] = append(ticks[name], tick)
		}
	}
	for _, times := range ticks {
		slices.SortFunc(times, time.Time.Compare)
	}
	return ticks
}

func TestStoredSchedulesTickOnceThroughKillsAndMoves(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(t *testing.T) *world{
		"standalone": func(t *testing.T) *world { return newWorld(t) },
		"Sentinel":   func(t *testing.T) *world { w, _ := sentinelWorld(t); return w },
		"Cluster":    func(t *testing.T) *world { w, _ := clusterWorld(t, 0); return w },
	} {
		t.Run(name, func(t *testing.T) {
			const schedules, step = 20, 2 * time.Second
			w := start(t)
			fleet := []*instance{w.serve(queueQ(byURL)), w.serve(queueQ(byURL)), w.serve(queueQ(byURL))}
			token, queues := w.storedToken(), []string{"a", "b", "c"}
			setAll := func(in *instance, shift int) {
				for i := range schedules {
					status, answer := in.callAPI(token, fmt.Sprint("PUT /cron/n", i),
						fmt.Sprintf(`{"schedule":"@every 2s","overlap":"allow","queue":%q}`, queues[(i+shift)%len(queues)]))
					require.Less(t, status, 300, answer.Raw)
				}
			}
			more := func() {
				n := len(w.ticksByName(queues...)["n0"])
				w.until("another tick", func() bool { return len(w.ticksByName(queues...)["n0"]) > n })
			}
			setAll(fleet[0], 0)
			more()
			for shift, in := range fleet[:2] {
				time.Sleep(time.Until(time.Now().Truncate(step).Add(step))) // The kill is to come with a tick.
				in.kill()
				setAll(fleet[2], shift)
				more()
			}
			w.jobd("cron", "delete", "n1")
			deleted := time.Now()
			more()
			more()

			all := w.ticksByName(queues...)
			require.Len(t, all, schedules)
			require.True(t, all["n1"][len(all["n1"])-1].Before(deleted))
			for name, ticks := range all {
				for i := 1; i < len(ticks); i++ {
					require.Equal(t, step, ticks[i].Sub(ticks[i-1]), "%s: %v", name, ticks)
				}
			}
			_, page := fleet[2].get("/metrics")
			require.NotContains(t, page, "jobd_cron_")
			require.NotContains(t, fleet[2].log(), `"level":"error"`)
		})
	}
}

// useStoredSchedule has a schedule tick once: its job's unique value keeps back any further tick.
func useStoredSchedule(w *tour) {
	w.jobd("cron", "set", "stored", "--schedule", "@every 1s", "--queue", "q", "--job", `{"id":"{stored}","unique":"{stored}","unique_for":"1h"}`)
	w.until("the tick's job to succeed", func() bool {
		return gjson.Get(w.jobd("cron", "list", "--search", "stored", "--json"), "0.last_success").Str != ""
	})
	w.jobd("cron", "delete", "stored")
	w.want["{stored}"] = []int{1}
}
