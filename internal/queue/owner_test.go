package queue

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
)

func TestSettlingInAnyOrderRemovesTheRightEntries(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.lpushNumbers(8)
		o := f.join("a")
		c := f.exchange(o, 7).Claimed
		to := func(i int, place sendTo) {
			o.Settle(c[i], send(f.read(c[i]), place, time.Unix(2e9, 5e8)))
		}
		to(5, requeued)
		to(0, ended)
		to(3, requeued)
		to(1, buried)
		to(6, scheduled)
		require.Len(f, f.exchange(o, 0).Settled, 5)

		require.Equal(f, []string{"2", "4"}, f.payloads(f.q.companion("processing:a")))
		require.Equal(f, []string{"3", "5", "7"}, f.payloads(f.q.key))
		require.Equal(f, []string{"1"}, f.payloads(f.q.companion("dead")))
		require.Equal(f, 2e9+.5, f.store.client.ZRangeWithScores(f.Context(), f.q.companion("scheduled"), 0, -1).Val()[0].Score)
	})
}

func TestClaimsKeepEveryByteAndGetDistinctRefs(t *testing.T) {
	everywhere(t, func(f fixture) {
		entries := []any{`{"payload":1}`, `{"payload":1}`, ``, `{}`, " {\n}", "\xff\x00", `{"`, "\x00jobd:gone", `{"payload":"` + strings.Repeat("x", MaxBatchBytes) + `"}`}
		f.lpush(entries...)
		tickets := map[string]bool{}
		for i, c := range f.exchange(f.join("a"), 10).Claimed {
			raw, stamps := job.Unstamp(c.Entry)
			require.Equal(f, entries[i], string(raw))
			tickets[stamps.Ticket] = true
		}
		require.Len(f, tickets, len(entries))
	})
}

func TestAClaimIsBoundedInBytes(t *testing.T) {
	everywhere(t, func(f fixture) {
		big := `{"payload":"` + strings.Repeat("x", 600<<10) + `"}`
		f.lpush(big, big, big)
		x := f.exchange(f.join("a"), 10)
		require.Len(f, x.Claimed, 2)
		require.False(f, x.Drained)
	})
}

func TestWhatBLMOVETookIsClaimedOrGivenBack(t *testing.T) {
	everywhere(t, func(f fixture) {
		o, w := f.join("a"), f.q.Blocker("a")
		defer w.Close()
		f.lpushNumbers(2)
		for want := range 2 {
			arrived, err := w.Wait(false)
			require.NoError(f, err)
			require.True(f, arrived)
			require.Len(f, f.exchange(o, want).Claimed, want)
		}
		require.Equal(f, []string{"0"}, f.payloads(f.q.companion("processing:a")))
		require.Equal(f, []string{"1"}, f.payloads(f.q.key))
	})
}

func TestALostReplyIsWorkedOut(t *testing.T) {
	f, proxy := proxied(t)
	f.lpush(`{"payload":1}`, `{"payload":1}`, `{"payload":1}`)
	o := f.join("a")
	c := f.exchange(o, 2).Claimed
	o.Settle(c[0], send(f.read(c[0]), buried, time.Time{}))
	proxy.DropReply(isScript)
	_, err := o.Exchange(t.Context(), Request{Want: 1})
	require.Error(t, err)

	x := f.exchange(o, 1)
	require.Equal(t, c[:1], x.Settled)
	require.Len(t, x.Found, 1)
	require.Empty(t, x.Lost)
	require.Equal(t, Stats{Processing: 2, Dead: 1}, f.stats())
}

func TestALateCallChangesNothing(t *testing.T) {
	f, proxy := proxied(t)
	f.lpushNumbers(3)
	o := f.join("a")
	c := f.exchange(o, 2).Claimed
	o.Settle(c[0], &Settlement{})
	_, release := proxy.Hold(isScript)
	_, err := o.Exchange(t.Context(), Request{Want: 1})
	require.Error(t, err)
	require.Empty(t, f.exchange(o, 0).Settled)
	require.Equal(t, c[:1], f.exchange(o, 0).Settled)

	release()
	require.Equal(t, []string{"1"}, f.payloads(f.q.companion("processing:a")))
	require.Equal(t, []string{"2"}, f.payloads(f.q.key))
}

func TestAListThatWasDeletedIsReportedLost(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.lpushNumbers(2)
		o := f.join("a")
		c := f.exchange(o, 1).Claimed
		f.store.client.Del(f.Context(), f.q.companion("processing:a"))
		require.Equal(f, c, f.exchange(o, 0).Lost)

		f.exchange(o, 1)
		o.Settle(c[0], &Settlement{})
		f.exchange(o, 0)
		require.Equal(f, []string{"1"}, f.payloads(f.q.companion("processing:a")))
	})
}

func TestAKeyOfTheWrongTypeLosesNothing(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.lpushNumbers(2)
		o := f.join("a")
		c := f.exchange(o, 2).Claimed
		o.Settle(c[0], send(f.read(c[0]), requeued, time.Time{}))
		o.Settle(c[1], send(f.read(c[1]), buried, time.Time{}))
		f.store.client.Set(f.Context(), f.q.companion("dead"), "x", 0)
		_, err := o.Exchange(f.Context(), Request{})
		require.ErrorContains(f, err, "dead is a string")
		require.False(f, Transient(err))

		f.store.client.Del(f.Context(), f.q.companion("dead"))
		for o.Busy() {
			f.exchange(o, 0)
		}
		require.Equal(f, Stats{Waiting: 1, Dead: 1}, f.stats())
	})
}

func TestAReapedOwnerIsFenced(t *testing.T) {
	everywhere(t, func(f fixture) {
		f.lpushNumbers(4)
		a, w := f.join("a"), f.q.Blocker("a")
		defer w.Close()
		before := f.exchange(a, 2).Claimed
		_, err := w.Wait(false)
		require.NoError(f, err)

		lists, err := f.store.ProcessingLists(f.Context())
		require.NoError(f, err)
		require.Equal(f, map[string][]string{"work": {"a"}}, lists)
		n, err := f.q.Reap(f.Context(), "a")
		require.NoError(f, err)
		require.Equal(f, 3, n)
		a.Settle(before[0], &Settlement{})
		for range 2 {
			_, err = a.Exchange(f.Context(), Request{Want: 1})
			require.ErrorIs(f, err, ErrFenced)
		}

		require.Equal(f, []string{"0", "1", "2", "3"}, f.payloads(f.q.key))
		for i, c := range f.exchange(f.join("b"), 4).Claimed {
			j, stamps, err := job.Read(c.Entry)
			require.NoError(f, err)
			if i < 2 {
				require.Equal(f, 1, stamps.Lost)
				require.Equal(f, f.read(before[i]).Ref, j.Ref)
			} else {
				require.Zero(f, stamps.Lost, "it never started")
			}
		}
	})
}

func TestAResultIsKeptUntouched(t *testing.T) {
	everywhere(t, func(f fixture) {
		j := &job.Job{ID: "{a}", Keep: time.Minute, Bookkeeping: job.Bookkeeping{Reply: true}}
		require.NoError(f, f.q.Enqueue(f.Context(), j))
		o := f.join("a")
		c := f.exchange(o, 1).Claimed[0]
		result := `[123456789012345678901234567890,"<\ud800>"]`
		o.Settle(c, &Settlement{Report: Report{Job: f.read(c), Outcome: job.Succeeded, Result: []byte(result)}})
		f.exchange(o, 0)

		reply, err := f.q.Await(f.Context(), j.Ref)
		require.NoError(f, err)
		kept, err := f.q.Kept(f.Context(), "{a}")
		require.NoError(f, err)
		require.Equal(f, result, string(reply.Result))
		require.Equal(f, reply, kept)
	})
}

// A reload that removes a queue while Redis is away leaves a mark, which a later reload meets.
func TestAnOwnerRejoinsOverItsOwnOldMark(t *testing.T) {
	everywhere(t, func(f fixture) {
		old := f.join("a")
		for range 5 {
			f.exchange(old, 0)
		}
		f.lpushNumbers(2)
		f.exchange(old, 1)

		again := f.q.Owner("a")
		require.Len(f, f.exchange(again, 0).Found, 1)
		require.Len(f, f.exchange(again, 9).Claimed, 1)
	})
}
