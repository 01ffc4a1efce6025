package worker

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/queue"
)

// redisNow is far from testNow, so that a time which is not converted shows.
var redisNow = testNow.Add(7 * time.Hour)

// afterExchange is a planner whose exchange at testNow had this result.
func afterExchange(keyed bool, x queue.Exchange) *planner {
	p := newPlanner()
	p.keyed, x.Now = keyed, redisNow
	p.lastRead = testNow
	p.didExchange(&x, testNow)
	return p
}

func withRoom(room int, after time.Duration) situation {
	return situation{now: testNow.Add(after), room: room, rateAt: never}
}

func sleepFor(d time.Duration) step  { return step{wakeAt: testNow.Add(d)} }
func listenFor(d time.Duration) step { return step{wakeAt: testNow.Add(d), listen: true} }

var doExchange = step{call: callExchange}

func TestTheStepAfterAnExchange(t *testing.T) {
	const soon = 100 * time.Millisecond
	for name, c := range map[string]struct {
		x             queue.Exchange
		keyed, noRoom bool
		want          step
		then          call // on waking
	}{
		"empty":               {x: queue.Exchange{Drained: true}, want: listenFor(idlePoll), then: callPoll},
		"empty, no room":      {x: queue.Exchange{Drained: true}, noRoom: true, want: listenFor(recheckInterval), then: callExchange},
		"empty, may take":     {x: queue.Exchange{Drained: true, MayTake: true}, want: step{wakeAt: testNow.Add(idlePoll), listen: true, take: true}, then: callPoll},
		"no room to take":     {x: queue.Exchange{Drained: true, MayTake: true}, noRoom: true, want: listenFor(recheckInterval), then: callExchange},
		"some are unread":     {x: queue.Exchange{Unread: true}, noRoom: true, want: sleepFor(readGap), then: callRead},
		"stopped at unread":   {x: queue.Exchange{Unread: true, Stopped: true}, want: step{call: callRead}},
		"paused backlog":      {x: queue.Exchange{Paused: true}, want: sleepFor(readInterval), then: callRead},
		"backlog":             {want: doExchange},
		"backlog, no room":    {noRoom: true, want: sleepFor(readInterval), then: callRead},
		"only synced":         {x: queue.Exchange{Synced: true}, noRoom: true, want: doExchange},
		"paused":              {x: queue.Exchange{Paused: true, Drained: true, Waiters: true, MoreWoken: true}, want: listenFor(usualPoll), then: callPoll},
		"fleet is full":       {x: queue.Exchange{Full: true, Drained: true, Turn: redisNow}, want: listenFor(fullPause), then: callExchange},
		"full and empty":      {x: queue.Exchange{Full: true, Drained: true}, want: listenFor(idlePoll), then: callPoll},
		"claim refused":       {x: queue.Exchange{Fault: errors.New("no"), Drained: true}, want: sleepFor(usualPoll), then: callExchange},
		"jobs are parked":     {x: queue.Exchange{Drained: true, Waiters: true}, want: listenFor(waitersPoll), then: callPoll},
		"more were woken":     {x: queue.Exchange{Drained: true, Waiters: true, MoreWoken: true}, want: doExchange},
		"a waiter expires":    {x: queue.Exchange{Drained: true, Waiters: true, Expiry: redisNow.Add(soon)}, want: listenFor(soon), then: callExchange},
		"keyed, empty":        {x: queue.Exchange{Drained: true}, keyed: true, want: listenFor(usualPoll), then: callPoll},
		"keyed, no room":      {x: queue.Exchange{Drained: true}, keyed: true, noRoom: true, want: listenFor(recheckInterval), then: callExchange},
		"keyed, turn is near": {x: queue.Exchange{Drained: true, Turn: redisNow.Add(soon)}, keyed: true, want: listenFor(soon), then: callExchange},
		"keyed, turn is now":  {x: queue.Exchange{Drained: true, Turn: redisNow}, keyed: true, want: doExchange},
		"keyed, backlog":      {keyed: true, noRoom: true, want: step{call: callRead}},
		"keyed, paused":       {x: queue.Exchange{Paused: true}, keyed: true, want: step{call: callRead}},
	} {
		t.Run(name, func(t *testing.T) {
			p, s := afterExchange(c.keyed, c.x), withRoom(1, 0)
			if c.noRoom {
				s.room = 0
			}
			require.Equal(t, c.want, p.next(s))
			if s.now = c.want.wakeAt; c.want.call == noCall {
				require.Equal(t, c.then, p.next(s).call)
			}
		})
	}
}

func TestWhatCallsForAnExchangeEvenWithNoRoom(t *testing.T) {
	require.Equal(t, doExchange, newPlanner().next(withRoom(0, 0)))
	for name, event := range map[string]func(*planner, *situation){
		"a settlement":  func(_ *planner, s *situation) { s.unsent = true },
		"an arrival":    func(p *planner, _ *situation) { p.arrived() },
		"a shutdown":    func(p *planner, _ *situation) { p.drain() },
		"a poll's find": func(p *planner, s *situation) { p.didPoll(true, true, s.now) },
		"an errand":     func(p *planner, s *situation) { p.exchangeBy(s.now); p.exchangeBy(never) },
	} {
		p, s := afterExchange(false, queue.Exchange{Drained: true}), withRoom(0, 0)
		event(p, &s)
		require.Equal(t, doExchange, p.next(s), name)
	}
}

func TestPollsFollowWhetherJobsAreParked(t *testing.T) {
	p := afterExchange(false, queue.Exchange{Drained: true})
	p.didPoll(false, true, testNow)
	require.Equal(t, listenFor(waitersPoll), p.next(withRoom(1, 0)))
	p.didPoll(false, false, testNow)
	require.Equal(t, listenFor(idlePoll), p.next(withRoom(1, 0)))
}

func TestReadsAndExchangesAlternate(t *testing.T) {
	p := afterExchange(true, queue.Exchange{Drained: true})
	p.arrived()
	for _, more := range []bool{true, true, false} {
		require.Equal(t, callRead, p.next(withRoom(1, 0)).call)
		p.didRead(&queue.Reading{More: more, Drained: !more, Changed: true}, testNow)
		require.Equal(t, doExchange, p.next(withRoom(1, 0)))
		p.didExchange(&queue.Exchange{Drained: !more}, testNow)
	}
	require.Equal(t, listenFor(usualPoll), p.next(withRoom(1, 0)))
}

func TestCancelsAreReadOnlyWhileJobsRun(t *testing.T) {
	p := afterExchange(false, queue.Exchange{})
	p.readAt = never
	next := func(after time.Duration, running, unsent bool) step {
		return p.next(situation{now: testNow.Add(after), running: running, unsent: unsent, rateAt: never})
	}
	require.Equal(t, sleepFor(cancelInterval), next(0, true, false))
	require.Equal(t, callCancels, next(cancelInterval, true, true).call, "a busy loop reads them too")
	require.Equal(t, sleepFor(2*cancelInterval), next(cancelInterval, true, false))
	require.Equal(t, sleepFor(recheckInterval), next(2*cancelInterval, false, false))
}

func TestTheRateIsAskedWhenItIsDueButNotDuringAShutdown(t *testing.T) {
	p, s := afterExchange(false, queue.Exchange{}), situation{now: testNow, rateAt: testNow.Add(time.Second)}
	p.readAt = never
	require.Equal(t, sleepFor(time.Second), p.next(s))
	s.now = s.rateAt
	require.Equal(t, callRate, p.next(s).call)
	p.drain()
	require.Equal(t, doExchange, p.next(s))
}

func TestFailuresBackOffUntilAnExchangeSucceeds(t *testing.T) {
	p, s := newPlanner(), withRoom(1, 0)
	s.unsent = true
	fail := func() time.Duration {
		p.failed(s.now)
		p.arrived()
		next := p.next(s)
		require.Equal(t, step{wakeAt: next.wakeAt}, next)
		pause := next.wakeAt.Sub(s.now)
		s.now = next.wakeAt
		require.Equal(t, doExchange, p.next(s))
		return pause
	}
	for _, ms := range []time.Duration{20, 40, 80, 160, 320, 640, 1000, 1000} {
		require.Equal(t, ms*time.Millisecond, fail())
		p.didExchange(&queue.Exchange{Synced: true}, s.now) // A sync works even when every exchange is refused.
	}
	p.didExchange(&queue.Exchange{}, s.now)
	require.Equal(t, 20*time.Millisecond, fail())
}

func TestADrainingLoopEndsAfterItsLastExchange(t *testing.T) {
	p, s := afterExchange(true, queue.Exchange{}), withRoom(0, 0)
	require.False(t, p.finished(s))
	p.drain()
	require.False(t, p.finished(s))
	require.Equal(t, doExchange, p.next(s), "it reads no more")
	p.didExchange(&queue.Exchange{Synced: true}, testNow)
	require.False(t, p.finished(s))
	p.didExchange(&queue.Exchange{Drained: true}, testNow)
	require.True(t, p.finished(s))
	require.False(t, p.next(s).listen)

	s.unsent = true
	require.False(t, p.finished(s))
	p.failed(testNow)
	require.True(t, p.finished(s), "it does not wait for a Redis that is away")
}

// callsInAMinute follows the planner while every exchange gives this result, or fails if that is nil.
func callsInAMinute(t *testing.T, p *planner, s situation, result *queue.Exchange) (calls int) {
	routed := false
	for end := s.now.Add(time.Minute); s.now.Before(end) && calls < 10_000; {
		next := p.next(s)
		switch {
		case next.call == noCall:
			require.True(t, next.wakeAt.After(s.now), "a sleep that ends at once")
			require.True(t, next.wakeAt.Before(never), "a sleep that never ends")
			if s.now = next.wakeAt; next.listen {
				require.True(t, result.Drained || routed, "listening to a queue that has jobs ends at once")
			}
			continue
		case next.call == callCancels:
		case next.call == callPoll:
			p.didPoll(result.MoreWoken && !result.Paused, result.Waiters, s.now)
		case result == nil:
			p.failed(s.now)
		case next.call == callRead:
			routed = p.keyed
			p.didRead(&queue.Reading{Drained: routed || result.Drained, Changed: routed}, s.now)
		default:
			x := *result
			x.Drained = x.Drained || routed
			p.didExchange(&x, s.now)
		}
		calls++
	}
	return calls
}

func TestNoStateThatYieldsNoJobSpins(t *testing.T) {
	past := redisNow.Add(-time.Second)
	for name, result := range map[string]*queue.Exchange{
		"away":          nil,
		"empty":         {Drained: true},
		"parked":        {Drained: true, Waiters: true},
		"waiting lanes": {Now: redisNow, Drained: true, Turn: redisNow.Add(time.Second)},
		"paused":        {Now: redisNow, Paused: true, Turn: past, Expiry: past, Waiters: true, MoreWoken: true},
		"full":          {Now: redisNow, Full: true, Turn: past, Waiters: true, MoreWoken: true},
		"claim refused": {Now: redisNow, Fault: errors.New("no"), Turn: past},
	} {
		for flags := range 16 {
			p, s := newPlanner(), withRoom(flags&1, 0)
			if p.keyed, s.running = flags&2 != 0, flags&4 != 0; flags&8 != 0 {
				p.drain()
				s.room = 0
			}
			t.Run(fmt.Sprintf("%s/%04b", name, flags), func(t *testing.T) {
				require.Less(t, callsInAMinute(t, p, s, result), 60*13)
			})
		}
	}
}

func TestAReadThatKeepsFailingHoldsUpNoSettlement(t *testing.T) {
	p := afterExchange(true, queue.Exchange{})
	p.readFailed(testNow)
	require.Equal(t, doExchange, p.next(withRoom(1, 0)))
	p.didExchange(&queue.Exchange{}, testNow)
	require.Equal(t, sleepFor(readPause), p.next(withRoom(1, 0)))
	require.Equal(t, callRead, p.next(withRoom(1, readPause)).call)
}

func TestABusyLoopStillPollsForItsParkedJobs(t *testing.T) {
	p := afterExchange(false, queue.Exchange{Waiters: true})
	p.didExchange(&queue.Exchange{Waiters: true}, testNow.Add(waitersPoll-1))
	require.Equal(t, callPoll, p.next(withRoom(1, waitersPoll)).call)
}
