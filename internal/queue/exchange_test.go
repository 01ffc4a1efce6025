package queue

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/redistest"
)

func TestASettlementThatDoesNotFitTakesUpAClaim(t *testing.T) {
	everywhere(t, func(f fixture) {
		o := f.join("a")
		f.lpushNumbers(9)
		c := f.exchange(o, 3).Claimed
		o.Settle(c[0], &Settlement{Effects: []Effect{Bury{strings.Repeat("x", maxSettleBytes)}}})
		f.succeed(o, c[1:]...)
		x := f.exchange(o, 3)
		require.Equal(f, c[:1], x.Settled)
		require.Len(f, x.Claimed, 1)
		require.True(f, o.Busy())

		x = f.exchange(o, 2)
		require.Equal(f, c[1:], x.Settled)
		require.Len(f, x.Claimed, 2)
		require.False(f, o.Busy())
	})
}

func TestAnOversizedEntryIsBuriedUnread(t *testing.T) {
	f := alone(t)
	o, entry := f.join("a"), oversizedEntry("a")
	f.lpush(`{"id":"before"}`, entry, `{"id":"after"}`)
	f.claims(o, 9, "before")
	x := f.exchange(o, 9)
	require.Equal(t, len(entry), x.Buried)
	require.False(t, x.Drained)
	f.claims(o, 9, "after")
	require.Equal(t, 1, f.stats().Dead)

	// The oversized entry is the newest, which is the one that the second probe takes.
	f.lpush(`{"id":"oldest"}`, entry)
	require.Equal(t, "oldest", f.read(f.probe(o, 1)).ID)
	routing, err := f.q.Route(t.Context())
	require.NoError(t, err)
	require.Equal(t, Routing{More: true, Buried: len(entry)}, routing)
	require.Equal(t, 2, f.stats().Dead)
}

func TestABlockerLeavesAnOversizedEntryToTheNextExchange(t *testing.T) {
	t.Parallel()
	f := connect(t, redistest.Start(t, "--appendonly", "no").URL)
	o, b, entry := f.join("a"), f.q.Blocker("a"), oversizedEntry("a")
	defer b.Close()
	f.lpush(entry, `{"id":"after"}`)
	arrived, err := b.Wait(false)
	require.NoError(t, err)
	require.True(t, arrived)
	require.Equal(t, len(entry), f.exchange(o, 9).Buried)
	require.Equal(t, Stats{Waiting: 1, Dead: 1}, f.stats())
	f.claims(o, 9, "after")
}

func (f fixture) dump() map[string]string {
	dumps := map[string]string{}
	for _, key := range f.store.client.Keys(f.Context(), "*").Val() {
		dumps[key] = f.store.client.Dump(f.Context(), key).Val()
	}
	return dumps
}

// settleEveryWay gives the owner a settlement with each kind of effect.
func (f fixture) settleEveryWay(o *Owner) {
	f.route("a1", "b1", "c1", "d1", "e1", "f1", "g1", "h1")
	c := f.exchange(o, 9).Claimed
	require.Len(f, c, 8)
	for i, to := range []sendTo{requeued, postponed, scheduled, buried} {
		f.giveUp(o, c[i], to)
	}
	f.park(o, c[4], lockList, 1)
	o.Settle(c[5], &Settlement{Effects: []Effect{Park{List: "lock:m", Place: 2, Entry: "{}", Expires: 9e12}}})
	o.Settle(c[6], &Settlement{Effects: []Effect{
		Forward{"{}"}, Wake{List: "lock:n"}, SetBreaker{Key: "g"}, ReserveSlot{Ticket: "t", Key: "g", Left: 60_000}, EndTrial("t"),
	}})
	c[7].computing = true
	last := &job.Job{ID: "h1", Unique: "u", Cache: "c", Keep: time.Hour}
	o.Settle(c[7], &Settlement{Report: Report{Job: last, Outcome: job.Succeeded, CacheFor: time.Hour}})
}

func TestAKeyOfTheWrongTypeFailsAnExchangeBeforeItsFirstWrite(t *testing.T) {
	f := alone(t)
	o, client, ctx := f.joinKeyed("a", oneAtATime), f.store.client, t.Context()
	f.settleEveryWay(o)
	client.LPush(ctx, f.q.companion("processing:a"), `{"id":"taken by BLMOVE"}`) // Giving it back is the first write.

	keys := []string{f.q.key}
	for _, part := range []string{
		"state", "processing:a", "scheduled", "blocked", "dead", "outbox", "turns", "running", "slots:a",
		"held:a", "held:b", "held:e", "waits", "expiring", "held:" + waitLaneMark + "lock:m", "waiting-keys:lock:l",
		"abandoned", "abandoned:g", "unique:u",
	} {
		keys = append(keys, f.q.companion(part))
	}
	for _, key := range keys {
		client.Rename(ctx, key, "aside")
		client.SAdd(ctx, key, "of another type")
		before := f.dump()
		_, err := o.Exchange(ctx, Request{Want: 9})
		require.ErrorContains(t, err, "is a set", key)
		require.Equal(t, before, f.dump(), key)

		client.Del(ctx, key)
		client.Rename(ctx, "aside", key)
		require.True(t, f.exchange(o, 0).Synced)
	}
	require.Len(t, f.exchange(o, 0).Settled, 8)
}

func TestAKeyThatNoJobMovesThroughCannotFailASettlement(t *testing.T) {
	everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", oneAtATime)
		f.settleEveryWay(o)
		for _, part := range []string{"events", "result:h1", "rate:a", "breaker:g", "trial:t", cacheName("", "c")} {
			require.NoError(f, f.store.client.SAdd(f.Context(), f.q.companion(part), "of another type").Err())
		}
		require.Len(f, f.exchange(o, 0).Settled, 8)
	})
}

func TestAKeyOfTheWrongTypeThatStopsAClaimLetsSettlementsStand(t *testing.T) {
	everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", &PerKey{KeyRule: hourly(9)})
		f.route("x1")
		f.succeed(o, f.claims(o, 9, "x1")...)
		f.route("y1", "z1")
		f.store.client.SAdd(f.Context(), f.q.companion("rate:z"), "of another type")
		x := f.exchange(o, 9)
		require.ErrorContains(f, x.Fault, "rate:z is a set")
		require.Len(f, x.Settled, 1)
		require.Equal(f, Stats{Held: 2}, f.stats())

		f.store.client.Del(f.Context(), f.q.companion("rate:z"))
		f.claims(o, 9, "y1", "z1")
	})
}

func TestABlockerThatPeeksLeavesTheQueueAsItIs(t *testing.T) {
	everywhere(t, func(f fixture) {
		b := f.q.Blocker("a")
		defer b.Close()
		f.lpushNumbers(3)
		arrived, err := b.Wait(true)
		require.NoError(f, err)
		require.True(f, arrived)
		require.Equal(f, []string{"0", "1", "2"}, f.payloads(f.q.key))
	})
}
