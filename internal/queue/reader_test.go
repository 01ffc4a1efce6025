package queue_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
)

// endings lists the id and outcome of each report.
func endings(reports []*queue.Report) (list []string) {
	for _, r := range reports {
		list = append(list, r.Job.ID+" "+string(r.Outcome))
	}
	slices.Sort(list)
	return list
}

func (f fixture) entries() []string {
	entries, err := f.Store.Client().LRange(f.Context(), f.Q.Key(), 0, -1).Result()
	require.NoError(f, err)
	slices.Reverse(entries)
	return entries
}

func TestFieldsTakeEffectBehindABacklogAndPlainJobsStayAsTheyAre(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		f.LPushNumbers(12_000)
		f.LPush(`{"payload":{"delay":"not a field","priority":7}}`)
		plain := f.entries()
		_, err := f.Q.SetPaused(f.Context(), true)
		require.NoError(f, err)
		f.LPush(`{"id":"a","unique":"u"}`, `{"id":"b","unique":"u"}`, `{"id":"later","delay":"1h"}`, `{"id":"brief","expires_in":"1s"}`,
			`{"id":"first","priority":1}`, `{"id":"bad","priority":"high"}`, `{"payload":"last"}`)

		require.Equal(f, []string{" dead", "b duplicate"}, endings(f.ReadAll(nil)))
		require.Equal(f, inspect.Stats{Waiting: len(plain) + 4, Scheduled: 1, Dead: 1, Paused: true}, f.Stats())
		left := f.entries()
		require.Equal(f, plain, left[:len(plain)])
		require.Len(f, left, len(plain)+3)
		require.WithinDuration(f, f.Q.Now().Add(time.Second), job.Describe([]byte(left[len(plain)+1])).Job.ExpiresAt, 30*time.Second)

		dead := job.Describe([]byte(f.Store.Client().LIndex(f.Context(), f.Q.Companion("dead"), 0).Val()))
		require.JSONEq(f, `{"id":"bad","priority":"high"}`, string(dead.Raw))
		require.Contains(f, dead.Job.LastError, "from -100 to 100")
	})
}

func TestALongRecordIsNotTakenForTheNewBytesOfAJobInItsPage(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		const unchanged = `{"payload":{"delay":"not a field"}}`
		o := f.Join("a")
		o.Keep(queue.Keeping{For: time.Hour, Bytes: 1 << 20})
		f.LPush(unchanged, `{"priority":"high","payload":"`+strings.Repeat("x", 1000)+`"}`)
		r, err := o.Read(f.Context())
		require.NoError(f, err)
		require.Equal(f, []string{" dead"}, endings(r.Ended))
		require.Equal(f, []string{unchanged}, f.entries())
	})
}

func TestAClaimStopsAtAJobThatHasNotBeenRead(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.LPush(`{"id":"plain"}`, `{"id":"low","priority":-1}`, `{"id":"next"}`)
		x := f.Exchange(o, 9)
		require.Len(f, x.Claimed, 1)
		require.True(f, x.Stopped && x.Unread)
		f.ReadAll(nil)
		f.claims(o, 9, "next", "low")
	})
}

func TestAJobThatAnEnqueueHasCheckedNeedsNoReading(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		require.NoError(f, f.Q.Enqueue(f.Context(), &job.Job{ID: "a", Unique: "u"}))
		f.claims(f.Join("a"), 9, "a")
	})
}

func TestWhatBLMOVETookIsReadBeforeTheJobsBehindIt(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		a, b := f.Join("a"), f.Join("b")
		require.True(f, f.Exchange(a, 1).MayTake)
		require.False(f, f.Exchange(b, 1).MayTake)
		f.LPush(`{"id":"old","debounce":"d"}`, `{"id":"new","debounce":"d"}`)
		blocker := f.Q.Blocker("a")
		defer blocker.Close()
		_, err := blocker.Wait(false)
		require.NoError(f, err)

		require.Equal(f, []string{"old replaced"}, endings(f.ReadAll(nil)))
		f.claims(b, 9, "new")
		f.claims(a, 9)
		_, err = f.Q.Reap(f.Context(), "a")
		require.NoError(f, err)
		require.True(f, f.Exchange(b, 1).MayTake)
	})
}

func TestAKeyOfTheWrongTypeStopsNoOtherJobFromBeingRead(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.ZAdd(f.Q.Companion("unique:u"), 1, "x")
		f.LPush(`{"id":"odd","unique":"u"}`, `{"id":"plain"}`)
		r, err := o.Read(f.Context())
		require.NoError(f, err)
		require.ErrorContains(f, r.Fault, "unique:u")
		f.claims(o, 9, "odd", "plain")
	})
}

func TestAFullRedisStillReads(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	f := fixture{queuetest.Connect(t, server.URL)}
	o := f.Join("a")
	f.LPush(`{"id":"plain"}`, `{"id":"old","debounce":"d"}`, `{"id":"new","debounce":"d","priority":1}`)
	require.NoError(t, server.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())
	f.ReadAll(nil)
	f.claims(o, 9, "new", "plain")
}

// shuffled is a queue that jobd and other programs both change.
type shuffled struct {
	fixture
	rng   *rand.Rand
	owner *queue.Owner
	// readBetween has the times between which each plain job was first read.
	readBetween map[string][2]time.Time
	unread      []string
	pushed      int
}

func (s *shuffled) newEntries(format string) (entries []any) {
	for range 1 + s.rng.IntN(4) {
		s.pushed++
		entries = append(entries, fmt.Sprintf(format, s.pushed))
	}
	return entries
}

func (s *shuffled) read() {
	from := s.Store.Client().Time(s.Context()).Val()
	s.ReadAll(nil)
	for _, id := range s.unread {
		s.readBetween[id] = [2]time.Time{from, s.Store.Client().Time(s.Context()).Val()}
	}
	s.unread = nil
	for _, entry := range s.entries() {
		require.NotContains(s, entry, "priority", "a job with a priority was left in the queue")
	}
}

// step makes one change. Other programs make theirs only with foreign set, and each is followed by a read.
func (s *shuffled) step(foreign bool) {
	ctx, client := s.Context(), s.Store.Client()
	switch n := s.rng.IntN(10); {
	case n < 3:
		for _, entry := range s.newEntries(`{"id":"%d"}`) {
			s.LPush(entry)
			s.unread = append(s.unread, job.Describe([]byte(entry.(string))).Job.ID)
		}
	case n < 4:
		s.LPush(s.newEntries(`{"id":"%d","priority":-1}`)...)
	case n < 6:
		s.read()
	case n < 8:
		s.claim(!foreign)
	case foreign && n == 8:
		s.read()
		require.NoError(s, client.RPush(ctx, s.Q.Key(), s.newEntries(`{"id":"%d","priority":-2}`)...).Err())
		s.read()
	case foreign:
		if entries := s.entries(); len(entries) > 0 {
			require.NoError(s, client.LRem(ctx, s.Q.Key(), 1, entries[s.rng.IntN(len(entries))]).Err())
			s.LPush(s.newEntries(`{"id":"%d","priority":-3}`)[0])
			s.read()
		}
	}
}

// claim takes a few jobs, and puts some of them back.
func (s *shuffled) claim(checkDates bool) {
	for _, c := range s.Exchange(s.owner, s.rng.IntN(3)).Claimed {
		j := s.Read(c)
		if between, read := s.readBetween[j.ID]; read && checkDates {
			// Reads that are close together share the later one's date.
			require.WithinRange(s, c.Arrived, between[0], between[1].Add(300*time.Millisecond), j.ID)
		}
		delete(s.readBetween, j.ID)
		s.unread = slices.DeleteFunc(s.unread, func(id string) bool { return id == j.ID })
		s.owner.Settle(c, send(j, sendTo(s.rng.IntN(2)), time.Time{}))
	}
}

func TestEveryEntryIsReadAndDatedHoweverTheQueueChanges(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--appendonly", "no")
	for seed := range uint64(6) {
		f := fixture{queuetest.Connect(t, server.URL)}
		s := &shuffled{fixture: f, rng: rand.New(rand.NewPCG(seed, 0)), owner: f.Join("a"), readBetween: map[string][2]time.Time{}}
		for range 300 {
			s.step(seed%2 == 1)
		}
	}
}

func TestTheAgeOfABareBacklogSurvivesClaimsAndPutBacks(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("a")
		f.LPushNumbers(3)
		f.ReadAll(nil)
		// The first jobs are made an hour old.
		marks, hourAgo := f.Q.Companion("arrivals"), f.Q.Now().Add(-time.Hour).Truncate(time.Microsecond)
		require.NoError(f, f.Store.Client().Del(f.Context(), marks).Err())
		f.ZAdd(marks, 3, fmt.Sprint(hourAgo.UnixMicro()))
		f.LPushNumbers(2)
		require.NoError(f, f.Store.Client().RPush(f.Context(), f.Q.Key(), `{"id":"urgent"}`).Err())
		f.ReadAll(nil)

		var old []bool
		for range 6 {
			stats, err := inspect.Count(f.Context(), f.Q)
			require.NoError(f, err)
			require.Equal(f, len(old) < 4, stats.OldestSeconds > 3500)
			old = append(old, f.Exchange(o, 1).Claimed[0].Arrived.Equal(hourAgo))
		}
		require.Equal(f, []bool{false, true, true, true, false, false}, old)
		require.Empty(f, f.Members("arrivals"))
	})
}

func TestALargeJobIsReadLikeAnyOther(t *testing.T) {
	t.Parallel()
	f := fixture{queuetest.Connect(t, redistest.Start(t, "--appendonly", "no").URL)}
	payload := `"` + strings.Repeat("x", 3<<20) + `"`
	f.LPush(`{"id":"plain","payload":`+payload+`}`, `{"id":"small"}`, `{"id":"large","payload":`+payload+`,"priority":1}`)
	f.ReadAll(nil)
	require.Equal(t, payload, string(f.Read(f.claims(f.Join("a"), 9, "large")[0]).Payload))
}
