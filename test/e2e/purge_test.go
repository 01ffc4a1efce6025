package e2e

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSlowRemovalLeavesNoneOfTheJobsThatKeepFailing(t *testing.T) {
	const jobs = 3000
	purge, cancel := []string{"queue", "purge", "q"}, []string{"jobs", "cancel", "q", "--type", "t"}
	for name, c := range map[string]struct {
		command []string
		setting string
	}{
		"purge": {purge, ""}, "cancel": {cancel, ""},
		"purge per key": {purge, "per_key: {max_running: 2}"}, "cancel per key": {cancel, "per_key: {max_running: 2}"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.handle(func(*run) error { return errors.New("no") })
			entries := make([]string, jobs)
			for i := range entries {
				entries[i] = fmt.Sprintf(`{"type":"t","key":"k%d","payload":"old %d"}`, i%50, i)
			}
			w.push(entries...)
			in := w.serve(queueQ(byURL, "concurrency: 32", "max_attempts: 1000", "backoff: {base: 10ms, max: 10ms}", c.setting))
			w.waitRuns(200)

			var producer sync.WaitGroup
			done, pushed := make(chan struct{}), 0
			producer.Go(func() {
				for ; !closed(done); time.Sleep(10 * time.Millisecond) {
					pushed++
					w.rdb.LPush(t.Context(), "queue:q", fmt.Sprintf(`{"type":"t","key":"k0","payload":"new %d"}`, pushed))
				}
			})
			w.jobd(append(c.command, "--yes")...)
			close(done)
			producer.Wait()
			in.stop()
			assert.Zero(t, strings.Count(w.jobd("jobs", "list", "q", "--json"), `"old `))
		})
	}
}
