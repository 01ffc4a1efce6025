package e2e

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIdleShutdownIsPromptAndStrandsNothing(t *testing.T) {
	w := newWorld(t)
	for pushed := 1; pushed <= 4; pushed++ {
		in := w.serve("shutdown_grace: 1h", queueQ(byURL))
		w.drained()
		w.waitBlocked()
		if pushed%2 == 0 {
			w.push(`{}`)
			in.signal(syscall.SIGTERM)
		} else {
			in.signal(syscall.SIGTERM)
			w.push(`{}`)
		}
		require.Zero(t, in.exitCode())
		assert.Equal(t, pushed, len(w.runs())+len(w.list("queue:q")))
		assert.Empty(t, w.keys("queue:q:processing:*"))
		assert.Empty(t, w.keys("lock:*"))
	}
}

func TestSlowShutdownDrainsUnderItsLeaseAndClaimsNoMore(t *testing.T) {
	w, release := newWorld(t), make(chan struct{})
	w.handle(func(r *run) error { return r.hold(release) })
	w.serve("queues: {other: {"+byURL+"}}").waitMetric("jobd_leader", 1)
	in := w.serve(queueQ(byCommand))
	w.push(`{"id":"running"}`)
	w.waitRuns(1)
	in.signal(syscall.SIGTERM)
	in.waitStatus("/readyz", http.StatusServiceUnavailable)
	time.Sleep(lease / 2)
	w.push(`{"id":"late"}`)
	time.Sleep(lease) // long enough to be reaped, if it had stopped renewing
	close(release)

	assert.Zero(t, in.exitCode())
	assert.Equal(t, attempts{"running": {1}}, attemptsBy(id, w.runs()))
	assert.Equal(t, []string{`{"id":"late"}`}, w.list("queue:q"))
}

func TestShutdownPutsAStubbornJobBackForFree(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ grace, handler string }{
		"command":       {"300ms", "command: [relay, -stubborn]"},
		"process":       {"300ms", "process: [relay, -lines, -stubborn]"},
		"url":           {"300ms", byURL},
		"second signal": {"1h", "command: [relay, -stubborn]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.holdFirstRuns()
			in := w.serve("shutdown_grace: "+c.grace, queueQ(c.handler, "concurrency: 1"))
			w.push(`{"id":"stubborn"}`, `{"id":"behind"}`)
			first := w.waitRuns(1)[0]
			if name == "second signal" {
				in.signal(syscall.SIGINT)
				in.waitLog("shutting down")
			}
			in.stop()
			assert.False(t, first.PID != 0 && alive(first.PID), "the handler outlived jobd")
			assert.Len(t, w.list("queue:q"), 2)

			w.handle(nil)
			w.serve(queueQ(byURL, "concurrency: 1"))
			runs := w.drained()
			require.Equal(t, attempts{"stubborn": {1, 1}, "behind": {1}}, attemptsBy(id, runs))
			assert.Equal(t, first.Ref, runs[1].Ref, "it went back in front")
		})
	}
}

func TestShutdownEndsWhileRedisIsSilent(t *testing.T) {
	w := newWorld(t)
	proxy := w.proxy()
	w.holdFirstRuns()
	in := w.serve("shutdown_grace: 300ms", queueQ(byCommand))
	w.push(`{"id":"j"}`)
	w.waitRuns(1)
	proxy.Blackhole()
	in.stop()
	proxy.Restore()
	w.serve(queueQ(byCommand))
	assert.Equal(t, attempts{"j": {1, 1}}, attemptsBy(id, w.drained()))
}
