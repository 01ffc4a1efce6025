package chaos

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"

	"jobd/internal/sleep"
)

const shortHistory = "history: 20"

// withExtras adds the features that no workload has to a member's file. The URL answers 200 to any request.
func withExtras(config, url string) string {
	config = strings.Replace(config, "triggers: [", "triggers: [{channel: news, queue: plain-url}, ", 1)
	config = strings.Replace(config, "pools: {", `pools: {near: {command: "echo a line for the log >&2; echo done"}, `, 1)
	return config + fmt.Sprintf(`  plain-command: {pool: near, weight: 2, keep: 30s, %[2]s}
  ticks: {pool: near, keep_runs: 3, %[2]s}
  plain-url: {url: %[1]q, secret: a-signing-key, %[2]s}
  reporting: {command: [echo, '{"progress":0.5,"note":"half","log":"a line"}'], envelope: true, %[2]s}
  flaky: {command: 'exit "$(cat)"', max_attempts: 1, %[2]s}
cron:
  tick: {schedule: "@every 5s", queue: ticks}
`, url, shortHistory)
}

// extras are calls of the API that use those features. NUMBER is new in each round, and EARLIER is that of the round before.
var extras = []struct{ method, route, body string }{
	{http.MethodPost, "queues/plain-command/jobs?wait=1s", `{"id":"NUMBER","keep":"20s","meta":{"round":"NUMBER"}}`},
	{http.MethodGet, "queues/plain-command/jobs?state=succeeded", ""},
	{http.MethodPost, "queues/plain-command/rerun?id=EARLIER", ""},
	{http.MethodPost, "queues/plain-url/pause", ""},
	{http.MethodPost, "queues/plain-url/jobs", `[{"id":"NUMBER","delay":"1m"},{"key":"NUMBER","type":"NUMBER","expires_in":"1ms"}]`},
	{http.MethodPost, "queues/plain-url/resume", ""},
	{http.MethodPatch, "queues/plain-url/jobs/NUMBER", `{"delay":"0s"}`},
	{http.MethodPost, "queues/reporting/jobs", `{"unique":"NUMBER","unique_for":"20s"}`},
	{http.MethodPost, "queues/flaky/jobs", `[{"payload":1},{"payload":75},{"payload":0}]`},
	{http.MethodDelete, "queues/flaky/dead?all=true", ""},
	{http.MethodPut, "cron/round-NUMBER", `{"schedule":"@every 5s","queue":"ticks"}`},
	{http.MethodPost, "limits/round-NUMBER?rate=5/10s", ""},
	{http.MethodDelete, "cron/round-EARLIER", ""},
}

// useExtras makes a round of those calls again and again. Each is tried until it is answered, so that none leaves anything behind.
func (w *world) useExtras(ctx context.Context) {
	client := newAPIClient()
	call := func(s *member, method, route, body string) {
		for start := time.Now(); assert.Less(w.t, time.Since(start), 4*patience, "%s %s gets no answer", method, route); time.Sleep(brief) {
			if status, answer, err := w.visit(client, s, method, "/api/v1/"+route, body); err == nil && status < http.StatusInternalServerError {
				assert.NotContains(w.t, []int{http.StatusBadRequest, http.StatusMethodNotAllowed}, status, "%s %s: %s", method, route, answer)
				return
			}
		}
	}
	round := 0
	for ; ctx.Err() == nil; round++ {
		names := strings.NewReplacer("NUMBER", fmt.Sprint(round), "EARLIER", fmt.Sprint(round-1))
		for _, e := range extras {
			sleep.For(ctx, time.Second)
			call(w.members[round%len(w.members)], e.method, names.Replace(e.route), names.Replace(e.body))
		}
		w.client.Publish(ctx, "news", round)
	}
	call(w.members[0], http.MethodDelete, fmt.Sprint("cron/round-", round-1), "")
	w.awaitEmpty("queue:flaky", func(int) bool {
		call(w.members[0], http.MethodPost, "queues/flaky/purge?all=true", "")
		call(w.members[0], http.MethodDelete, "queues/flaky/dead?all=true", "")
		return time.Since(w.began) < w.spread+patience
	})
}
