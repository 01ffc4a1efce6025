package inspect_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/events"
	"jobd/internal/job"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
)

func TestAWalkEndsAtTheEntryThatWasLast(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.LPushNumbers(100)
		calls := 0
		f.act(inspect.StateWaiting, inspect.Purge(), func(inspect.Item) bool {
			if calls++; calls <= 30 {
				f.Store.Client().RPush(f.Context(), f.Q.Key(), `{"payload":"put back"}`)
				f.LPush(`{"payload":"new"}`)
			}
			return true
		})
		left := f.Payloads(f.Q.Key())
		require.Subset(f, []string{`"put back"`, `"new"`}, left)
		require.Equal(f, slices.Repeat([]string{`"new"`}, 30), left[len(left)-30:])
	})
}

func TestAnActionIsAnnouncedOnceEvenIfItsCallerDies(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.LPushNumbers(100)
		f.ZAdd(f.Store.Shared().Key(), 4e9, `{"queue":"work"}`)
		f.act(inspect.StateWaiting, inspect.Purge(), anyItem)
		f.act(inspect.StateScheduled, inspect.Purge(), anyItem)
		for range 2 {
			require.NoError(f, inspect.AnnounceActions(f.Context(), f.Q))
		}
		var data []any
		for _, event := range f.Store.Client().XRange(f.Context(), events.Stream(f.Q), "-", "+").Val() {
			data = append(data, event.Values["data"])
		}
		require.ElementsMatch(f, []any{`{"state":"waiting","count":100}`, `{"state":"scheduled","count":1}`}, data)
	})
}

func TestALostReplyLosesNoEventOfAnAction(t *testing.T) {
	f, proxy := queuetest.Proxied[fixture](t)
	f.LPush(`{}`)
	f.act(inspect.StateWaiting, inspect.Cancel(), anyItem) // Redis now has the script.
	f.LPush(`{}`)
	f.ZAdd(f.Store.Shared().Key(), 4e9, `{"queue":"work"}`)
	for state, action := range map[inspect.State]inspect.Action{inspect.StateWaiting: inspect.Purge(), inspect.StateScheduled: inspect.Cancel()} {
		proxy.DropReply(func(args []string) bool { return queuetest.IsScript(args) && args[1] == inspect.TakeScript.Hash() })
		_, err := inspect.Act(t.Context(), f.Q, inspect.Scope{State: state}, action, anyItem, nil)
		require.Error(t, err)
	}
	require.NoError(t, inspect.AnnounceActions(t.Context(), f.Q))
	require.EqualValues(t, 3, f.Store.Client().XLen(t.Context(), events.Stream(f.Q)).Val())
}

func TestAKeyOfAnotherTypeStopsAScriptBeforeItWrites(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	act := func(state inspect.State, action inspect.Action) func(fixture) error {
		return func(f fixture) error {
			_, err := inspect.Act(f.Context(), f.Q, inspect.Scope{State: state, Key: "k"}, action, anyItem, nil)
			return err
		}
	}
	for _, c := range []struct {
		part string
		call func(fixture) error
	}{
		{"state", act(inspect.StateDead, inspect.Retry(0))}, {"tally", act(inspect.StateDead, inspect.Purge())}, {"scheduled", act(inspect.StateDead, inspect.Retry(time.Hour))},
		{"turns", act(inspect.StateHeld, inspect.Cancel())}, {"unique:u", act(inspect.StateHeld, inspect.Cancel())},
		{"waits", act(inspect.StateHeld, inspect.Cancel())}, {"waiting-keys:lock:x", act(inspect.StateHeld, inspect.Cancel())},
		{"state", func(f fixture) error { return events.SetHistory(f.Context(), f.Q, 1) }},
		{"blocked", func(f fixture) error { _, err := inspect.Count(f.Context(), f.Q); return err }},
	} {
		f := fixture{queuetest.Connect(t, server.URL)}
		entry := (&job.Job{Unique: "u", Bookkeeping: job.Bookkeeping{Ref: "r"}}).Encode()
		f.Store.Client().LPush(t.Context(), f.Q.Companion("dead"), entry)
		f.fillLane(inspect.WaitLanePrefix+"lock:x", 9e15, entry)
		f.ZAdd(f.Q.Companion("scheduled"), 1, string(entry))
		f.Store.Client().Del(t.Context(), f.Q.Companion(c.part))
		f.Store.Client().SAdd(t.Context(), f.Q.Companion(c.part), "x")
		changes := func() string {
			return server.Client.InfoMap(t.Context(), "persistence").Item("Persistence", "rdb_changes_since_last_save")
		}
		before := changes()
		err := c.call(f)
		require.ErrorContains(t, err, "WRONGTYPE", c.part)
		require.ErrorContains(t, err, f.Q.Companion(c.part))
		require.Equal(t, before, changes(), c.part)
	}
}
