package queue

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/redistest"
)

func TestAWalkEndsAtTheEntryThatWasLast(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.lpushNumbers(100)
		calls := 0
		f.act(StateWaiting, Purge(), func(Item) bool {
			if calls++; calls <= 30 {
				f.store.client.RPush(f.Context(), f.q.key, `{"payload":"put back"}`)
				f.lpush(`{"payload":"new"}`)
			}
			return true
		})
		left := f.payloads(f.q.key)
		require.Subset(f, []string{`"put back"`, `"new"`}, left)
		require.Equal(f, slices.Repeat([]string{`"new"`}, 30), left[len(left)-30:])
	})
}

func TestAnActionIsAnnouncedOnceEvenIfItsCallerDies(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.lpushNumbers(100)
		f.zadd(f.store.shared.key, 4e9, `{"queue":"work"}`)
		f.act(StateWaiting, Purge(), anyItem)
		f.act(StateScheduled, Purge(), anyItem)
		for range 2 {
			require.NoError(f, f.q.AnnounceActions(f.Context()))
		}
		var data []any
		for _, event := range f.store.client.XRange(f.Context(), f.q.EventsStream(), "-", "+").Val() {
			data = append(data, event.Values["data"])
		}
		require.ElementsMatch(f, []any{`{"state":"waiting","count":100}`, `{"state":"scheduled","count":1}`}, data)
	})
}

func TestALostReplyLosesNoEventOfAnAction(t *testing.T) {
	f, proxy := proxied(t)
	f.lpush(`{}`)
	f.act(StateWaiting, Cancel(), anyItem) // Redis now has the script.
	f.lpush(`{}`)
	f.zadd(f.store.shared.key, 4e9, `{"queue":"work"}`)
	for state, action := range map[State]Action{StateWaiting: Purge(), StateScheduled: Cancel()} {
		proxy.DropReply(func(args []string) bool { return isScript(args) && args[1] == takeScript.Hash() })
		_, err := f.q.Act(t.Context(), Scope{State: state}, action, anyItem, nil)
		require.Error(t, err)
	}
	require.NoError(t, f.q.AnnounceActions(t.Context()))
	require.EqualValues(t, 3, f.store.client.XLen(t.Context(), f.q.EventsStream()).Val())
}

func TestAKeyOfAnotherTypeStopsAScriptBeforeItWrites(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	act := func(state State, action Action) func(fixture) error {
		return func(f fixture) error {
			_, err := f.q.Act(f.Context(), Scope{State: state, Key: "k"}, action, anyItem, nil)
			return err
		}
	}
	for _, c := range []struct {
		part string
		call func(fixture) error
	}{
		{"state", act(StateDead, Retry(0))}, {"tally", act(StateDead, Purge())}, {"scheduled", act(StateDead, Retry(time.Hour))},
		{"turns", act(StateHeld, Cancel())}, {"unique:u", act(StateHeld, Cancel())},
		{"waits", act(StateHeld, Cancel())}, {"waiting-keys:lock:x", act(StateHeld, Cancel())},
		{"state", func(f fixture) error { return f.q.SetHistory(f.Context(), 1) }},
		{"blocked", func(f fixture) error { _, err := f.q.Stats(f.Context()); return err }},
	} {
		f := connect(t, server.URL)
		entry := (&job.Job{Unique: "u", Bookkeeping: job.Bookkeeping{Ref: "r"}}).Encode()
		f.store.client.LPush(t.Context(), f.q.companion("dead"), entry)
		f.fillLane(waitLaneMark+"lock:x", 9e15, entry)
		f.zadd(f.q.companion("scheduled"), 1, string(entry))
		f.store.client.Del(t.Context(), f.q.companion(c.part))
		f.store.client.SAdd(t.Context(), f.q.companion(c.part), "x")
		changes := func() string {
			return server.Client.InfoMap(t.Context(), "persistence").Item("Persistence", "rdb_changes_since_last_save")
		}
		before := changes()
		err := c.call(f)
		require.ErrorContains(t, err, "WRONGTYPE", c.part)
		require.ErrorContains(t, err, f.q.companion(c.part))
		require.Equal(t, before, changes(), c.part)
	}
}
