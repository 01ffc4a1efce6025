package queue_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/store/script"
)

// parked is where the model sends a job that finds its lock taken.
const parked = postponed + 1

// modelOwners is the state of the model's instances.
type modelOwners struct {
	owners    []*queue.Owner
	running   map[*queue.Owner][]*queue.Claim
	lastPlace int64

	// These hold what Admit has granted since the last failover.
	uniqueHolders map[string]string // the id of the job that has each value
	computing     map[queue.WaitList]ownedClaim
}

type ownedClaim struct {
	*queue.Claim
	owner *queue.Owner
}

func newModelOwners(q *queue.Queue) modelOwners {
	return modelOwners{
		owners: []*queue.Owner{q.Owner("a"), q.Owner("b"), q.Owner("c")}, running: map[*queue.Owner][]*queue.Claim{},
		uniqueHolders: map[string]string{}, computing: map[queue.WaitList]ownedClaim{},
	}
}

func (m *model) exchange(i int) {
	o := m.owners[i]
	if o.Limit(0, m.perKey); m.rng.IntN(2) == 0 {
		reading, err := o.Read(m.Context())
		m.expected(errors.Join(err, reading.Fault))
	}
	if o.MayBegin() && m.rng.IntN(2) == 0 {
		m.overlap(o)
		return
	}
	request := queue.Request{Want: m.rng.IntN(5)}
	if m.rng.IntN(2) == 0 { // Another call makes a pipeline of the exchange, as the release of a lock does.
		request.Before = []*script.Call{{Script: queue.AnnounceScript, Keys: m.Q.ScriptKeys(), Args: map[string]any{"source": o.Name()}}}
	}
	x, err := o.Exchange(m.Context(), request)
	require.NoError(m, x.Fault)
	m.expected(err)
	if errors.Is(err, queue.ErrFenced) {
		_, _ = m.Q.Reap(m.Context(), o.Name())
		m.owners[i] = m.Q.Owner(fmt.Sprint("owner", m.rng.Uint32()))
	}
	m.admitAll(o, slices.Concat(x.Claimed, x.Found))
}

// overlap has up to two exchanges out, and begins another as each is finished. The network takes one call at a time.
func (m *model) overlap(o *queue.Owner) {
	for step, out := 0, 0; step < 3 || out > 0; step++ {
		if m.finish(o, sendTo(m.rng.IntN(int(parked)+1))); step < 3 && o.MayBegin() {
			replied := make(chan struct{})
			o.Begin(m.Context(), m.rng.IntN(5), func() { close(replied) })
			<-replied
			out++
		}
		if out == 2 || out == 1 && step >= 3 {
			x, err := o.Finish()
			m.expected(errors.Join(err, x.Fault))
			m.admitAll(o, x.Claimed)
			out--
		}
	}
}

// expected fails the test if a script has failed.
func (m *model) expected(err error) {
	if err != nil {
		require.NotContains(m, err.Error(), "ERR")
	}
}

// admitAll starts the claims that Admit lets run, and settles the others.
func (m *model) admitAll(o *queue.Owner, claims []*queue.Claim) {
	admissions := make([]*queue.Admission, len(claims))
	for i, c := range claims {
		admissions[i] = &queue.Admission{Claim: c, Job: m.Read(c), RunFor: time.Hour}
	}
	_ = o.Admit(m.Context(), admissions)
	for _, a := range admissions {
		switch c, j := a.Claim, a.Job; {
		case a.Answer == queue.Run:
			m.checkRunsAlone(o, c, j)
			m.running[o] = append(m.running[o], c)
		case a.Answer == queue.Replaced:
			m.end(o, c, job.Replaced)
		case a.Answer == queue.Debouncing:
			m.wait(o, c, queue.DebounceList(j))
		case a.Answer == queue.Computing:
			m.wait(o, c, queue.CacheList(j))
		case a.Answer == queue.Duplicate && j.Revived:
			m.wait(o, c, queue.UniqueList(j))
		case a.Answer == queue.Duplicate:
			m.end(o, c, job.Duplicate)
		case a.Answer == queue.Cached:
			m.end(o, c, job.Succeeded)
		default:
			o.Settle(c, send(j, postponed, time.Unix(1, 0)))
		}
	}
}

// checkRunsAlone makes sure that no other job has this one's unique value, or runs under its cache value or debounce name.
func (m *model) checkRunsAlone(o *queue.Owner, c *queue.Claim, j *job.Job) {
	if j.Unique != "" {
		if holder := m.uniqueHolders[j.Unique]; holder != "" && holder != j.ID {
			require.Equal(m, []string{"dropped"}, m.places()[holder], "%s runs beside its twin", j.ID)
		}
		m.uniqueHolders[j.Unique] = j.ID
	}
	if j.Cache != "" {
		m.checkNoOtherClaim(o, c, queue.CacheList(j))
	}
	if j.Debounce != "" {
		m.checkNoOtherClaim(o, c, queue.DebounceList(j))
	}
}

func (m *model) checkNoOtherClaim(o *queue.Owner, c *queue.Claim, what queue.WaitList) {
	if other, ok := m.computing[what]; ok && other.Unsettled() {
		alive, err := m.Q.Owners(m.Context())
		require.NoError(m, err)
		require.NotContains(m, alive, other.owner.Name(), "two claims run under %s", what)
	}
	m.computing[what] = ownedClaim{c, o}
}

func (m *model) finish(o *queue.Owner, to sendTo) {
	if len(m.running[o]) == 0 {
		return
	}
	i := m.rng.IntN(len(m.running[o]))
	c := m.running[o][i]
	m.running[o] = slices.Delete(m.running[o], i, i+1)
	switch to {
	case ended:
		m.end(o, c, job.Succeeded)
	case parked:
		m.wait(o, c, lockList)
	default:
		j := m.Read(c)
		j.Started, j.LastErrorAt = true, time.Unix(1, 0)
		o.Settle(c, send(j, to, time.Unix(1, 0)))
	}
}

func (m *model) end(o *queue.Owner, c *queue.Claim, outcome job.Outcome) {
	j := m.Read(c)
	s := &queue.Settlement{Report: queue.Report{Job: j, Outcome: outcome, Result: []byte("1")}, Effects: []queue.Effect{queue.Wake{List: lockList}}}
	if outcome == job.Duplicate || m.network.Faulty && m.rng.IntN(2) == 0 { // A duplicate leaves no record.
		s.Add(queue.Forward{string((&job.Job{ID: j.ID, Queue: "work", Key: j.Key, Cache: j.Cache}).Encode())}) // The next stage carries the id on.
	} else {
		j.Keep = time.Hour // The end is then a place in Redis too.
	}
	if m.rng.IntN(4) == 0 {
		s.CacheFor = time.Hour
	}
	if m.uniqueHolders[j.Unique] == j.ID {
		delete(m.uniqueHolders, j.Unique)
	}
	o.Settle(c, s)
}

// wait parks a job. Some jobs expire there at once.
func (m *model) wait(o *queue.Owner, c *queue.Claim, list queue.WaitList) {
	place := m.Read(c).Place
	if place == 0 {
		m.lastPlace++
		place = m.lastPlace
	}
	expiry := []time.Time{{}, {}, time.Unix(4e9, 0), time.Unix(1, 0)}[m.rng.IntN(4)]
	m.park(o, c, list, place, expiringAt(expiry))
}

// wake looks for waits that are over. While there are faults, it also wakes a list for no reason.
func (m *model) wake(o *queue.Owner) {
	o.Apply(m.checkWaits().Wakes...)
	if m.network.Faulty {
		o.Apply(queue.Wake{List: lockList, All: m.rng.IntN(2) == 0})
	}
}
