package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
)

func TestWorkResumesAfterRedissClockIsSteppedAndCorrected(t *testing.T) {
	t.Parallel()
	server, clock := redistest.StartWithClock(t)
	w := worldOn(t, server, server.URL, server.Client)
	w.handle(func(r *run) error {
		if r.Attempt == 1 {
			return errors.New("not yet")
		}
		return nil
	})
	in := w.serve(queueQ(byURL, "backoff: {base: 4s}"), `cron: {n: {queue: ticks, schedule: "@every 1s", overlap: allow}}`)
	tickAgain := func() {
		n := len(w.list("queue:ticks"))
		w.until("more ticks", func() bool { return len(w.list("queue:ticks")) > n+1 })
	}

	clock.Set(2 * time.Hour)
	in.waitLog("Redis's clock has stepped;")
	w.push(`{}`)
	w.waitRuns(1)
	w.until("a retry", func() bool { return len(w.keys("queue:q:scheduled")) == 1 })
	tickAgain()

	clock.Set(0)
	tickAgain()
	w.waitRuns(2)
	require.Equal(t, 2, strings.Count(in.log(), "Redis's clock has stepped;"))
	require.NotContains(t, in.log(), "lease has lapsed")
}
