package queue_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/limit"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
)

func TestASettlementThatDoesNotFitTakesUpAClaim(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.LPushNumbers(9)
		c := f.Exchange(o, 3).Claimed
		o.Settle(c[0], &queue.Settlement{Effects: []queue.Effect{queue.Bury{Entry: strings.Repeat("x", queue.MaxSettleBytes)}}})
		f.succeed(o, c[1:]...)
		x := f.Exchange(o, 3)
		require.Equal(f, c[:1], x.Settled)
		require.Len(f, x.Claimed, 1)
		require.True(f, o.Busy())

		x = f.Exchange(o, 2)
		require.Equal(f, c[1:], x.Settled)
		require.Len(f, x.Claimed, 2)
		require.False(f, o.Busy())
	})
}

func TestAnOversizedEntryIsBuriedUnread(t *testing.T) {
	f := queuetest.Alone[fixture](t)
	o, entry := f.Join("a"), queuetest.OversizedEntry("a")
	f.LPush(`{"id":"before"}`, entry, `{"id":"after"}`)
	f.claims(o, 9, "before")
	x := f.Exchange(o, 9)
	require.Equal(t, len(entry), x.Buried)
	require.False(t, x.Drained)
	f.claims(o, 9, "after")
	require.Equal(t, 1, f.Stats().Dead)

	// The oversized entry is the newest, which is the one that the second probe takes.
	f.LPush(`{"id":"oldest"}`, entry)
	require.Equal(t, "oldest", f.Read(f.probe(o, 1)).ID)
	o.Limit(0, oneAtATime)
	reading, err := o.Read(t.Context())
	require.NoError(t, err)
	require.Equal(t, queue.Reading{Drained: true, Buried: len(entry)}, reading)
	require.Equal(t, 2, f.Stats().Dead)
}

func TestABlockerLeavesAnOversizedEntryToTheNextExchange(t *testing.T) {
	t.Parallel()
	f := fixture{queuetest.Connect(t, redistest.Start(t, "--appendonly", "no").URL)}
	o, b, entry := f.Join("a"), f.Q.Blocker("a"), queuetest.OversizedEntry("a")
	defer b.Close()
	f.LPush(entry, `{"id":"after"}`)
	arrived, err := b.Wait(false)
	require.NoError(t, err)
	require.True(t, arrived)
	require.Equal(t, len(entry), f.Exchange(o, 9).Buried)
	require.Equal(t, inspect.Stats{Waiting: 1, Dead: 1}, f.Stats())
	f.claims(o, 9, "after")
}

func (f fixture) dump() map[string]string {
	dumps := map[string]string{}
	for _, key := range f.Store.Client().Keys(f.Context(), "*").Val() {
		dumps[key] = f.Store.Client().Dump(f.Context(), key).Val()
	}
	return dumps
}

// settleEveryWay gives the owner a settlement with each kind of effect.
func (f fixture) settleEveryWay(o *queue.Owner) {
	f.route("a1", "b1", "c1", "d1", "e1", "f1", "g1", "h1")
	c := f.Exchange(o, 9).Claimed
	require.Len(f, c, 8)
	for i, to := range []sendTo{requeued, postponed, scheduled, buried} {
		f.giveUp(o, c[i], to)
	}
	f.park(o, c[4], lockList, 1)
	o.Settle(c[5], &queue.Settlement{Effects: []queue.Effect{queue.Park{List: "lock:m", Place: 2, Entry: "{}", Expires: 9e12}}})
	o.Settle(c[6], &queue.Settlement{Effects: []queue.Effect{
		queue.Forward{Entry: "{}"}, queue.Wake{List: "lock:n"}, queue.SetBreaker{Key: "g"}, queue.ReserveSlot{Ticket: "t", Key: "g", Left: 60_000}, queue.EndTrial("t"),
	}})
	c[7].SetComputing()
	last := &job.Job{ID: "h1", Unique: "u", Cache: "c", Keep: time.Hour}
	o.Settle(c[7], &queue.Settlement{Report: queue.Report{Job: last, Outcome: job.Succeeded, CacheFor: time.Hour}})
}

func TestAKeyOfTheWrongTypeFailsAnExchangeBeforeItsFirstWrite(t *testing.T) {
	f := queuetest.Alone[fixture](t)
	o, client, ctx := f.joinKeyed("a", oneAtATime), f.Store.Client(), t.Context()
	f.settleEveryWay(o)
	client.LPush(ctx, f.Q.Companion("processing:a"), `{"id":"taken by BLMOVE"}`) // Giving it back is the first write.

	keys := []string{f.Q.Key()}
	for _, part := range []string{
		"state", "processing:a", "scheduled", "blocked", "dead", "outbox", "turns", "running", "slots:a",
		"held:a", "held:b", "held:e", "waits", "expiring", "held:\xfflock:m", "waiting-keys:lock:l",
		"abandoned", "abandoned:g", "unique:u",
	} {
		keys = append(keys, f.Q.Companion(part))
	}
	for _, key := range keys {
		client.Rename(ctx, key, "aside")
		client.SAdd(ctx, key, "of another type")
		before := f.dump()
		_, err := o.Exchange(ctx, queue.Request{Want: 9})
		require.ErrorContains(t, err, "is a set", key)
		require.Equal(t, before, f.dump(), key)

		client.Del(ctx, key)
		client.Rename(ctx, "aside", key)
		require.True(t, f.Exchange(o, 0).Synced)
	}
	require.Len(t, f.Exchange(o, 0).Settled, 8)
}

func TestAKeyThatNoJobMovesThroughCannotFailASettlement(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", oneAtATime)
		f.settleEveryWay(o)
		for _, part := range []string{"events", "result:h1", "rate:a", "breaker:g", "trial:t", "cache::c"} {
			require.NoError(f, f.Store.Client().SAdd(f.Context(), f.Q.Companion(part), "of another type").Err())
		}
		require.Len(f, f.Exchange(o, 0).Settled, 8)
	})
}

func TestAKeyOfTheWrongTypeThatStopsAClaimLetsSettlementsStand(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", &limit.PerKey{KeyRule: hourly(9)})
		f.route("x1")
		f.succeed(o, f.claims(o, 9, "x1")...)
		f.route("y1", "z1")
		f.Store.Client().SAdd(f.Context(), f.Q.Companion("rate:z"), "of another type")
		x := f.Exchange(o, 9)
		require.ErrorContains(f, x.Fault, "rate:z is a set")
		require.Len(f, x.Settled, 1)
		require.Equal(f, inspect.Stats{Held: 2}, f.Stats())

		f.Store.Client().Del(f.Context(), f.Q.Companion("rate:z"))
		f.claims(o, 9, "y1", "z1")
	})
}

func TestABlockerThatPeeksLeavesTheQueueAsItIs(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		b := f.Q.Blocker("a")
		defer b.Close()
		f.LPushNumbers(3)
		arrived, err := b.Wait(true)
		require.NoError(f, err)
		require.True(f, arrived)
		require.Equal(f, []string{"0", "1", "2"}, f.Payloads(f.Q.Key()))
	})
}
