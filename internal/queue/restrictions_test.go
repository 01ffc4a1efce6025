package queue

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var unlimitedKeys = &PerKey{KeyRule: KeyRule{MaxRunning: 99}}

// probe makes the nth probe of the queue's breaker.
func (f fixture) probe(o *Owner, n int) *Claim {
	f.Helper()
	x, err := o.Exchange(f.Context(), Request{Want: 1, Probe: &n})
	require.NoError(f, err)
	require.Len(f, x.Claimed, 1)
	return x.Claimed[0]
}

// returnProbe settles a claim back to where it was taken from.
func (f fixture) returnProbe(o *Owner, c *Claim, others ...Effect) {
	requeue := RequeueJob(f.read(c))
	if c.Probe != nil {
		requeue.Index = &c.Probe.Index
	}
	o.Settle(c, &Settlement{Effects: append(others, requeue)})
}

func TestProbesTryBothEndsOfAQueueAndKeepItsOrder(t *testing.T) {
	everywhere(t, func(f fixture) {
		o := f.join("a")
		f.lpushNumbers(100)
		before := f.payloads(f.q.key)
		var tried []string
		for n := range 24 {
			c := f.probe(o, n)
			tried = append(tried, string(f.read(c).Payload))
			f.returnProbe(o, c)
			f.claims(o, 0)
			require.Equal(f, before, f.payloads(f.q.key), "probe %d", n)
		}
		require.Equal(f, []string{"0", "99"}, tried[:2])
		require.Greater(f, len(slices.Compact(slices.Sorted(slices.Values(tried)))), 2, "jobs between the ends are tried too")
	})
}

func TestAProbeReturnsToAQueueThatHasShrunk(t *testing.T) {
	everywhere(t, func(f fixture) {
		o := f.join("a")
		for _, index := range []int{-9, 9} {
			f.store.client.Del(f.Context(), f.q.key)
			c := f.pushAndClaim(o, "probe")[0]
			f.lpushNumbers(2)
			c.Probe = &Probe{Index: index}
			f.returnProbe(o, c)
			f.claims(o, 0)
			require.Equal(f, map[int][]string{-9: {"0", "1", ""}, 9: {"", "0", "1"}}[index], f.payloads(f.q.key))
		}
	})
}

func TestAKeysBreakerHoldsThatKeyForTheWholeFleet(t *testing.T) {
	everywhere(t, func(f fixture) {
		a, b := f.joinKeyed("a", unlimitedKeys), f.joinKeyed("b", unlimitedKeys)
		a.Apply(SetBreaker{Key: "x", Open: true, Pause: time.Minute.Milliseconds()})
		f.claims(a, 0)
		f.route("x1", "x2", "y1", "y2")
		f.claims(b, 9, "y1", "y2")
		x := f.exchange(b, 9)
		require.WithinDuration(f, x.Now.Add(time.Minute), x.Turn, 20*time.Second)
	})
}

func TestAnOpenKeyYieldsOneProbeAtATimeAndThenRampsUp(t *testing.T) {
	everywhere(t, func(f fixture) {
		a, b := f.joinKeyed("a", unlimitedKeys), f.joinKeyed("b", unlimitedKeys)
		f.route(slices.Concat([]string{"x1", "x2"}, slices.Repeat([]string{"x3"}, 90), []string{"x4"})...)
		probeNow := SetBreaker{Key: "x", Open: true}
		a.Apply(probeNow)
		first := f.claims(a, 9, "x1")[0]
		require.Equal(f, &Probe{Position: 1, Index: -1, ForKey: true}, first.Probe)
		f.claims(b, 9)

		f.returnProbe(a, first, probeNow)
		f.returnProbe(a, f.claims(a, 9, "x4")[0], SetBreaker{Key: "x"})
		c := f.exchange(a, 99).Claimed
		require.Len(f, c, 2)
		require.Equal(f, "x1", f.read(c[0]).ID)
		require.Nil(f, c[0].Probe)
		require.Eventually(f, func() bool { return len(f.exchange(b, 99).Claimed) > 0 }, 10*time.Second, 20*time.Millisecond)
	})
}

func TestAnOrderedKeyIsProbedOnlyWithItsFirstJob(t *testing.T) {
	everywhere(t, func(f fixture) {
		o := f.joinKeyed("a", oneAtATime)
		f.route("x1", "x2", "x3")
		for n := range 4 {
			c := f.probe(o, n)
			require.Equal(f, "x1", f.read(c).ID)
			require.Equal(f, &Probe{Position: 1, Index: -1, Ordered: true}, c.Probe)
			f.returnProbe(o, c)
		}
	})
}

func TestAReservedSlotCountsForItsKeyAndForTheFleet(t *testing.T) {
	everywhere(t, func(f fixture) {
		a, b := f.join("a"), f.join("b")
		a.Limit(2, oneAtATime)
		b.Limit(2, oneAtATime)
		f.route("x1", "x2")
		c := f.claims(a, 9, "x1")[0]
		a.Settle(c, &Settlement{Effects: []Effect{ReserveSlot{Ticket: c.Ticket(), Key: "x", Left: time.Hour.Milliseconds()}}})
		f.claims(a, 9)

		f.route("y1", "z1")
		require.Len(f, f.exchange(b, 9).Claimed, 1)
		require.True(f, f.exchange(a, 9).Full)
		require.NotContains(f, f.lasting(), "abandoned")
		require.NotContains(f, f.lasting(), "abandoned:x")
	})
}

func TestAReservedSlotLapses(t *testing.T) {
	everywhere(t, func(f fixture) {
		o := f.join("a")
		o.Limit(1, nil)
		c := f.pushAndClaim(o, "abandoned")[0]
		f.lpushNumbers(1)
		o.Settle(c, &Settlement{Effects: []Effect{ReserveSlot{Ticket: c.Ticket(), Left: 50}}})
		require.True(f, f.exchange(o, 1).Full)
		require.Eventually(f, func() bool { return len(f.exchange(o, 1).Claimed) == 1 }, 10*time.Second, 10*time.Millisecond)
	})
}
