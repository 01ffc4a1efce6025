package queue_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/limit"
	"jobd/internal/queue"
	"jobd/internal/queue/queuetest"
)

var unlimitedKeys = &limit.PerKey{KeyRule: limit.KeyRule{MaxRunning: 99}}

// probe makes the nth probe of the queue's breaker.
func (f fixture) probe(o *queue.Owner, n int) *queue.Claim {
	f.Helper()
	x, err := o.Exchange(f.Context(), queue.Request{Want: 1, Probe: &n})
	require.NoError(f, err)
	require.Len(f, x.Claimed, 1)
	return x.Claimed[0]
}

// returnProbe settles a claim back to where it was taken from.
func (f fixture) returnProbe(o *queue.Owner, c *queue.Claim, others ...queue.Effect) {
	requeue := queue.RequeueJob(f.Read(c))
	if c.Probe != nil {
		requeue.Index = &c.Probe.Index
	}
	o.Settle(c, &queue.Settlement{Effects: append(others, requeue)})
}

func TestProbesTryBothEndsOfAQueueAndKeepItsOrder(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.LPushNumbers(100)
		before := f.Payloads(f.Q.Key())
		var tried []string
		for n := range 24 {
			c := f.probe(o, n)
			tried = append(tried, string(f.Read(c).Payload))
			f.returnProbe(o, c)
			f.claims(o, 0)
			require.Equal(f, before, f.Payloads(f.Q.Key()), "probe %d", n)
		}
		require.Equal(f, []string{"0", "99"}, tried[:2])
		require.Greater(f, len(slices.Compact(slices.Sorted(slices.Values(tried)))), 2, "jobs between the ends are tried too")
	})
}

func TestAProbeReturnsToAQueueThatHasShrunk(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		for _, index := range []int{-9, 9} {
			f.Store.Client().Del(f.Context(), f.Q.Key())
			c := f.pushAndClaim(o, "probe")[0]
			f.LPushNumbers(2)
			c.Probe = &queue.Probe{Index: index}
			f.returnProbe(o, c)
			f.claims(o, 0)
			require.Equal(f, map[int][]string{-9: {"0", "1", ""}, 9: {"", "0", "1"}}[index], f.Payloads(f.Q.Key()))
		}
	})
}

func TestAKeysBreakerHoldsThatKeyForTheWholeFleet(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		a, b := f.joinKeyed("a", unlimitedKeys), f.joinKeyed("b", unlimitedKeys)
		a.Apply(queue.SetBreaker{Key: "x", Open: true, Pause: time.Minute.Milliseconds()})
		f.claims(a, 0)
		f.route("x1", "x2", "y1", "y2")
		f.claims(b, 9, "y1", "y2")
		x := f.Exchange(b, 9)
		require.WithinDuration(f, x.Now.Add(time.Minute), x.Turn, 20*time.Second)
	})
}

func TestAnOpenKeyYieldsOneProbeAtATimeAndThenRampsUp(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		a, b := f.joinKeyed("a", unlimitedKeys), f.joinKeyed("b", unlimitedKeys)
		f.route(slices.Concat([]string{"x1", "x2"}, slices.Repeat([]string{"x3"}, 90), []string{"x4"})...)
		probeNow := queue.SetBreaker{Key: "x", Open: true}
		a.Apply(probeNow)
		first := f.claims(a, 9, "x1")[0]
		require.Equal(f, &queue.Probe{Position: 1, Index: -1, ForKey: true}, first.Probe)
		f.claims(b, 9)

		f.returnProbe(a, first, probeNow)
		f.returnProbe(a, f.claims(a, 9, "x4")[0], queue.SetBreaker{Key: "x"})
		c := f.Exchange(a, 99).Claimed
		require.Len(f, c, 2)
		require.Equal(f, "x1", f.Read(c[0]).ID)
		require.Nil(f, c[0].Probe)
		require.Eventually(f, func() bool { return len(f.Exchange(b, 99).Claimed) > 0 }, 10*time.Second, 20*time.Millisecond)
	})
}

func TestAnOrderedKeyIsProbedOnlyWithItsFirstJob(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", oneAtATime)
		f.route("x1", "x2", "x3")
		for n := range 4 {
			c := f.probe(o, n)
			require.Equal(f, "x1", f.Read(c).ID)
			require.Equal(f, &queue.Probe{Position: 1, Index: -1, Ordered: true}, c.Probe)
			f.returnProbe(o, c)
		}
	})
}

func TestAReservedSlotCountsForItsKeyAndForTheFleet(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		a, b := f.Join("a"), f.Join("b")
		a.Limit(2, oneAtATime)
		b.Limit(2, oneAtATime)
		f.route("x1", "x2")
		c := f.claims(a, 9, "x1")[0]
		a.Settle(c, &queue.Settlement{Effects: []queue.Effect{queue.ReserveSlot{Ticket: c.Ticket(), Key: "x", Left: time.Hour.Milliseconds()}}})
		f.claims(a, 9)

		f.route("y1", "z1")
		require.Len(f, f.Exchange(b, 9).Claimed, 1)
		require.True(f, f.Exchange(a, 9).Full)
		require.NotContains(f, f.lasting(), "abandoned")
		require.NotContains(f, f.lasting(), "abandoned:x")
	})
}

func TestAReservedSlotLapses(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		o.Limit(1, nil)
		c := f.pushAndClaim(o, "abandoned")[0]
		f.LPushNumbers(1)
		o.Settle(c, &queue.Settlement{Effects: []queue.Effect{queue.ReserveSlot{Ticket: c.Ticket(), Left: 50}}})
		require.True(f, f.Exchange(o, 1).Full)
		require.Eventually(f, func() bool { return len(f.Exchange(o, 1).Claimed) == 1 }, 10*time.Second, 10*time.Millisecond)
	})
}
