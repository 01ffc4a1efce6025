package events

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/store"
)

type fixture struct {
	*testing.T
	store *store.Store
}

func connect(t *testing.T, url, prefix string) fixture {
	db := queuetest.Open(t, url, prefix)
	require.NoError(t, db.Check(t.Context()))
	return fixture{t, db}
}

// announce causes a "duplicate" event for each number, with that number as the id.
func (f fixture) announce(name string, from, to int) {
	jobs := []*job.Job{{Unique: job.NewRef(), ID: "holder"}}
	for i := from; i < to; i++ {
		jobs = append(jobs, &job.Job{ID: fmt.Sprint(i), Key: fmt.Sprint("k", i%2), Unique: jobs[0].Unique})
	}
	require.NoError(f, queue.New(f.store, name).Enqueue(f.Context(), jobs...))
}

// follow returns a function that expects the next ids.
func (f fixture) follow(o Options, queues ...string) (expect func(from, to int)) {
	ready, done, ids := make(chan struct{}), make(chan struct{}), make(chan string, 5000)
	o.Ready = func() { close(ready) }
	go func() {
		defer close(done)
		assert.ErrorIs(f, Follow(f.Context(), f.store, queues, o, func(e Event) error { ids <- e.Field("id"); return nil }), context.Canceled)
	}()
	f.Cleanup(func() { <-done })
	select {
	case <-ready:
	case <-done:
	}
	return func(from, to int) {
		for i := from; i < to; i++ {
			select {
			case id := <-ids:
				require.Equal(f, fmt.Sprint(i), id)
			case <-time.After(30 * time.Second):
				f.Fatalf("event %d never came", i)
			}
		}
	}
}

func TestFollowAndRecent(t *testing.T) {
	t.Parallel()
	redistest.Deployments(t, func(t *testing.T, url string) {
		f := connect(t, url, job.NewRef()+":")
		require.NoError(t, SetHistory(t.Context(), queue.New(f.store, "quiet"), 0))
		f.announce("q", 0, 900)
		replay, live := f.follow(Options{Since: time.Unix(1, 0)}, "q", "quiet"), f.follow(Options{}, "q")
		f.announce("q", 900, 1200)
		replay(0, 1200)
		live(900, 1200)
		f.announce("quiet", 1200, 1210)
		replay(1200, 1210)
		require.NoError(t, SetHistory(t.Context(), queue.New(f.store, "quiet"), 100))
		f.announce("quiet", 1210, 1220)
		replay(1210, 1220)
		f.announce("q", 1220, 1221)
		replay(1220, 1221)

		for want, filter := range map[string]Filter{"1220 1199": {}, "1199 1197": {Key: "k1"}, "3": {ID: "3"}, "": {Types: []string{"dead"}}} {
			found, err := Recent(t.Context(), f.store, queue.New(f.store, "q"), 2, filter)
			require.NoError(t, err)
			var ids []string
			for _, e := range found {
				ids = append(ids, e.Field("id"))
			}
			assert.Equal(t, want, strings.Join(ids, " "))
		}
	})
}

func TestAFollowerWithoutChannelsKeepsItsPlaceThroughAnOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--user", "default", "on", "nopass", "~*", "resetchannels", "+@all")
	proxy, direct, missed := redistest.NewProxy(t, server.Addr), connect(t, server.URL, ""), make(chan string, 9)
	expect := connect(t, proxy.URL, "").follow(Options{Missed: func(q string) { missed <- q }}, "q")
	direct.announce("q", 0, 5)
	expect(0, 5)
	dropped := proxy.DropReply(func(args []string) bool { return args[0] == "xrange" })
	<-dropped
	proxy.Cut()
	require.NoError(t, server.Client.XAdd(t.Context(), &redis.XAddArgs{Stream: "queue:q:events", Values: []string{"not", "an event"}}).Err())
	direct.announce("q", 5, 10)
	proxy.Restore()
	expect(5, 10)
	assert.Empty(t, missed)

	proxy.Cut()
	direct.announce("q", 10, 20)
	require.NoError(t, server.Client.XTrimMaxLen(t.Context(), "queue:q:events", 2).Err())
	proxy.Restore()
	expect(18, 20)
	assert.Len(t, missed, 1)

	require.NoError(t, SetHistory(t.Context(), queue.New(direct.store, "none"), 0))
	assert.ErrorContains(t, Follow(t.Context(), direct.store, []string{"none"}, Options{}, nil), "need the channel queue:none:events")
}
