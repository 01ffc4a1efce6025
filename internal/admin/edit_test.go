package admin

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/events"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
)

// changeOf reads fields and their values.
func changeOf(t testing.TB, pairs ...string) (c Change) {
	for i := 0; i < len(pairs); i += 2 {
		require.NoError(t, c.Set(pairs[i], pairs[i+1]))
	}
	return c
}

// edit changes a job, and returns it as a new look-up finds it.
func (f addressed) edit(name string, pairs ...string) Job {
	f.Helper()
	edited, err := Edit(f.Context(), f.Q, inspect.States, name, changeOf(f, pairs...), nil)
	require.NoError(f, err)
	found, _ := f.find(edited.Handle())
	require.Len(f, found, 1)
	require.Equal(f, edited.State, found[0].State)
	require.True(f, edited.Due.Equal(found[0].Due))
	return found[0]
}

func TestANewPayloadKeepsTheJobsPlace(t *testing.T) {
	f := start(t)
	f.fillPending()
	f.do("LPUSH", "queue:q:dead", `{"id":"dead","dead_lettered_at":1}`, `{"id":"newer"}`)
	before, count := f.ids(inspect.States, Filter{}), f.rdb.HGetAll(t.Context(), "queue:q:state").Val()
	for _, id := range []string{"waiting", "lane", "parked", "blocked", "scheduled", "shared", "dead"} {
		edited, err := Edit(t.Context(), f.q, inspect.States, id, changeOf(t, "payload", `"new"`), nil)
		require.NoError(t, err)
		require.Equal(t, []string{"payload"}, edited.Changed)
		require.NotEmpty(t, edited.Job.Job.Ref)
	}
	require.ElementsMatch(t, before, f.ids(inspect.States, Filter{}))
	require.Equal(t, before[:2], f.ids(Pending, Filter{Limit: 2}))
	require.Equal(t, []string{"newer", "dead"}, f.ids(Dead, Filter{}))
	require.Len(t, f.ids(inspect.States, Filter{Grep: "new"}), 7)
	require.Equal(t, count, f.rdb.HGetAll(t.Context(), "queue:q:state").Val())
	require.True(t, strings.HasSuffix(f.rdb.LIndex(t.Context(), "queue:q:held:\xfflock:l", 0).Val(), `"place":1}}`))
}

func TestAHeldJobLeavesItsLaneForANewTimeOrPriority(t *testing.T) {
	f := start(t)
	f.fillPending()
	for id, change := range map[string]Change{
		"lane": changeOf(t, "priority", "5"), "parked": changeOf(t, "delay", "1h"), "blocked": changeOf(t, "delay", "1h"),
	} {
		_, err := Edit(t.Context(), f.q, inspect.States, id, change, nil)
		require.NoError(t, err)
	}
	require.Equal(t, []string{"waiting", "other", "lane"}, f.ids(Pending[:2], Filter{}))
	require.ElementsMatch(t, []string{"parked", "blocked", "scheduled", "shared"}, f.ids(Scheduled, Filter{}))
	require.Equal(t, "0", f.rdb.HGet(t.Context(), "queue:q:state", "held").Val())
	require.Zero(t, f.rdb.Exists(t.Context(), "queue:q:turns").Val())
}

func TestAJobIsMovedWithItsRefPayloadAndUniqueValue(t *testing.T) {
	queuetest.Everywhere(t, func(f addressed) {
		const payload = `{"b": 12345678901234567890, "a":"\ud800"}`
		f.schedule(200, farOff, 0)
		j := &job.Job{ID: "reminder", Unique: "u", Payload: []byte(payload), Attempts: 2, RetryAfter: f.Q.Now().Add(time.Hour)}
		require.NoError(f, f.Q.Enqueue(f.Context(), j))

		for _, at := range []int64{4e9, 4e9 + 1, 4e9} { // into a crowd, out of it and back
			moved := f.edit("reminder", "run_at", fmt.Sprint(at))
			require.Equal(f, at, moved.Due.Unix())
			require.Equal(f, []any{j.Ref, payload, 2}, []any{moved.Job.Ref, string(moved.Job.Payload), moved.Job.Attempts})
			f.requireFound("reminder", 1, 1)
			f.requireWholeIndex()
		}
		require.Greater(f, f.Store.Client().PTTL(f.Context(), f.Q.Companion("unique:u")).Val(), time.Until(farOff))
		require.Equal(f, farOff.Unix(), f.edit("reminder", "priority", "3").Due.Unix())
		require.Equal(f, inspect.StateWaiting, f.edit("reminder", "delay", "0").State)
		require.Equal(f, farOff.Unix(), f.edit("reminder", "delay", "1h", "run_at", "4000000000").Due.Unix())
		f.requireWholeIndex()

		announced, err := events.Recent(f.Context(), f.Store, f.Q, 10, events.Filter{Types: []string{"edited"}, ID: "reminder"})
		require.NoError(f, err)
		require.Len(f, announced, 6)
		require.Equal(f, `["priority"]`, announced[2].Field("changed"))
	})
}

func TestAnEntryOfTheSharedSetIsEditedThere(t *testing.T) {
	queuetest.Everywhere(t, func(f addressed) {
		f.ZAdd(f.Store.Shared().Key(), 4e12, `{"id":"a","queue":"work","payload":1}`)
		require.Equal(f, farOff.Unix(), f.edit("a", "payload", "2").Due.Unix())
		require.Equal(f, inspect.StateScheduled, f.edit("a", "run_at", "1000000000").State)
		announced, err := events.Recent(f.Context(), f.Store, f.Q, 10, events.Filter{ID: "a"})
		require.NoError(f, err)
		require.Len(f, announced, 2)

		f.Promote(queue.SharedSet(f.Store), 0)
		f.requireNoIndex()
		require.Equal(f, inspect.StateWaiting, f.edit("a", "payload", "3").State, "it was in the outbox")
		require.Equal(f, []string{"3"}, f.Payloads(f.Q.Key()))
	})
}

func TestADeadJobStaysDead(t *testing.T) {
	f, _ := queuetest.Proxied[addressed](t)
	f.Store.Client().LPush(t.Context(), f.Q.Companion("dead"), `{"id":"a","last_error":"no","dead_lettered_at":5,"jobd":{"ref":"r"}}`)
	j := f.edit("a", "delay", "1h", "priority", "1")
	require.Equal(t, []any{inspect.StateDead, "r", "no", int64(5)}, []any{j.State, j.Job.Ref, j.Job.LastError, j.Job.DeadLetteredAt.Unix()})
}

func TestAnEditFollowsAJobThatMoves(t *testing.T) {
	f, _ := queuetest.Proxied[addressed](t)
	f.LPush(`{"id":"a","payload":1}`, `{"id":"b"}`)
	seen := 0
	moveOnce := func() { // The job moves after it has been read, and gets a ref.
		if seen++; seen == 2 {
			f.Store.Client().RPop(t.Context(), f.Q.Key())
			f.ZAdd(f.Q.Companion("scheduled"), 4e9, `{"id":"a","payload":1,"attempts":1,"jobd":{"ref":"r"}}`)
		}
	}
	edited, err := Edit(t.Context(), f.Q, Pending[:1], "a", changeOf(t, "payload", "2"), moveOnce)
	require.NoError(t, err)
	require.Equal(t, "r", edited.Handle())
	found, _ := f.find("a")
	require.Len(t, found, 1)
	require.Equal(t, []any{"2", 1}, []any{string(found[0].Job.Payload), found[0].Job.Attempts})
}

func TestAnEditWhoseReplyIsLostIsMadeOnce(t *testing.T) {
	f, proxy := queuetest.Proxied[addressed](t)
	f.LPush(`{"id":"first"}`, `{"id":"a","payload":1}`)
	f.edit("first", "payload", "0") // Redis now has the scripts.
	lost := proxy.DropReply(func(args []string) bool { return strings.Contains(args[len(args)-1], "replacement") })
	edited, err := Edit(t.Context(), f.Q, inspect.States, "a", changeOf(t, "delay", "1h"), nil)
	<-lost
	require.NoError(t, err)
	require.Equal(t, []string{"run_at"}, edited.Changed)
	f.requireFound("a", 1, 10)
	announced, err := events.Recent(t.Context(), f.Store, f.Q, 10, events.Filter{ID: "a"})
	require.NoError(t, err)
	require.Len(t, announced, 1)
}

func TestADebouncedJobIsStillReplacedAfterAnEdit(t *testing.T) {
	f, _ := queuetest.Proxied[addressed](t)
	f.schedule(200, farOff, 0)
	for _, id := range []string{"old", "new"} {
		require.NoError(t, f.Q.Enqueue(t.Context(), &job.Job{ID: id, Debounce: "d", Delay: time.Hour}))
		f.ReadAll(nil)
		f.edit(id, "run_at", "4000000000", "payload", "1")
	}
	f.requireFound("old", 0, 1000)
	f.requireFound("new", 1, 1)
	f.requireWholeIndex()
}

func TestEditsAtOnceAllTakeEffect(t *testing.T) {
	queuetest.Everywhere(t, func(f addressed) {
		f.schedule(200, farOff, 0)
		const last = 30
		var editors sync.WaitGroup
		for field, value := range map[string]func(int) string{
			"payload": strconv.Itoa, "priority": strconv.Itoa, "run_at": func(i int) string { return strconv.Itoa(1e9 + (i+1)%2*3e9) },
		} {
			editors.Go(func() {
				for i := range last + 1 {
					_, err := Edit(f.Context(), f.Q, inspect.States, "id-100", changeOf(f, field, value(i)), nil)
					assert.NoError(f, err)
				}
			})
		}
		editors.Wait()
		found, _ := f.find("id-100")
		require.Len(f, found, 1)
		require.Equal(f, []any{"30", last, farOff.Unix()}, []any{string(found[0].Job.Payload), found[0].Job.Priority, found[0].Due.Unix()})
		f.requireWholeIndex()
	})
}

func TestAnEditThatCannotBeMadeSaysWhy(t *testing.T) {
	f, _ := queuetest.Proxied[addressed](t)
	f.LPush(`{"id":"running"}`, `{"id":"twin"}`, `{"id":"twin"}`, `{"id":"brief","expires_in":"1m"}`, `oops`)
	f.Exchange(f.Join("one"), 1)
	before := f.Store.Client().LRange(t.Context(), f.Q.Key(), 0, -1).Val()
	for name, want := range map[string]error{
		"running": ErrRunning, "twin": ErrAmbiguous, "nobody": ErrNoJob, "brief": inspect.ErrUneditable, queue.Digest([]byte("oops")): inspect.ErrUneditable,
	} {
		_, err := Edit(t.Context(), f.Q, inspect.States, name, changeOf(t, "delay", "1h"), nil)
		require.ErrorIs(t, err, want, name)
	}
	_, err := Edit(t.Context(), f.Q, inspect.States, "brief", changeOf(t, "payload", `"`+strings.Repeat("x", job.MaxSize-20)+`"`), nil)
	require.ErrorContains(t, err, "the limit is 16 MiB")
	require.Equal(t, before, f.Store.Client().LRange(t.Context(), f.Q.Key(), 0, -1).Val())
}
