package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func isBlockingMove(args []string) bool { return args[0] == "blmove" }

func isScriptOnQ(args []string) bool {
	return strings.HasPrefix(args[0], "eval") && len(args) > 3 && args[3] == "queue:q"
}

// isExchange matches the call that settles and claims.
func isExchange(args []string) bool {
	return isScriptOnQ(args) && strings.Contains(args[len(args)-1], "settled_oldest")
}

func (w *world) waitBlocked() {
	w.t.Helper()
	w.until("a BLMOVE", func() bool { return !strings.Contains(w.do("INFO", "clients").String(), "blocked_clients:0") })
}

func TestLostReplies(t *testing.T) {
	t.Parallel()
	config, once := queueQ(byURL, "concurrency: 1"), attempts{"j": {1}}

	t.Run("BLMOVE", func(t *testing.T) {
		w := newWorld(t)
		dropped := w.proxy().DropReply(isBlockingMove)
		w.serve(config)
		w.waitBlocked()
		w.push(`{"id":"j"}`)
		w.await("the drop", dropped)
		assert.Equal(t, once, attemptsBy(id, w.drained()))
	})
	t.Run("claim", func(t *testing.T) {
		w := newWorld(t)
		dropped := w.proxy().DropReply(isExchange)
		w.push(`{"id":"j"}`)
		w.serve(config)
		w.await("the drop", dropped)
		assert.Equal(t, once, attemptsBy(id, w.drained()))
	})
	t.Run("settle, with a twin behind", func(t *testing.T) {
		w, release := newWorld(t), make(chan struct{})
		proxy := w.proxy()
		w.handle(func(r *run) error { return r.hold(release) })
		w.push(`{"id":"j"}`, `{"id":"j"}`)
		in := w.serve(config)
		w.waitRuns(1)
		dropped := proxy.DropReply(isExchange)
		close(release)
		w.await("the drop", dropped)
		runs := w.drained()
		assert.Equal(t, attempts{"j": {1, 1}}, attemptsBy(id, runs))
		assert.Len(t, attemptsBy(ref, runs), 2)
		in.waitMetric(outcomes("succeeded"), 2)
	})
	t.Run("enqueue", func(t *testing.T) {
		w := newWorld(t)
		dropped := w.proxy().DropReply(isScriptOnQ)
		w.jobd("enqueue", "q", "1", "--id", "j")
		w.await("the drop", dropped)
		w.serve(config)
		assert.Equal(t, once, attemptsBy(id, w.drained()))
	})
}

func TestSuccessDuringAnOutageIsRecordedAfterwards(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"cut", "black hole"} {
		t.Run(fault, func(t *testing.T) {
			w, release := newWorld(t), make(chan struct{})
			proxy := w.proxy()
			w.handle(func(r *run) error { return r.hold(release) })
			fleet := []*instance{w.serve(queueQ(byCommand)), w.serve(queueQ(byCommand))}
			w.push(`{"id":"j"}`)
			owner := w.waitRuns(1)[0].On

			if fault == "cut" {
				proxy.Cut()
			} else {
				proxy.Blackhole()
			}
			close(release)
			time.Sleep(lease + time.Second) // the outage outlasts every lease
			owner.waitStatus("/readyz", http.StatusServiceUnavailable)
			proxy.Restore()

			assert.Equal(t, attempts{"j": {1}}, attemptsBy(id, w.drained()))
			owner.waitMetric(outcomes("succeeded"), 1)
			for _, in := range fleet {
				assert.NotContains(t, in.log(), "lease has lapsed")
			}
		})
	}
}
