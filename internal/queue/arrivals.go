package queue

import (
	"bytes"
	"strconv"
	"time"

	"jobd/internal/job"
	"jobd/internal/limit"
	"jobd/internal/store/script"
)

// arrival is what becomes of one entry that has been read. arrive.lua describes the fields.
type arrival struct {
	Number   int          `msgpack:"number"`
	Entry    string       `msgpack:"entry,omitempty"`
	Later    *Schedule    `msgpack:"later,omitempty"`
	Drop     bool         `msgpack:"drop,omitempty"`
	Key      string       `msgpack:"key,omitempty"`
	Priority int          `msgpack:"priority,omitempty"`
	Ref      string       `msgpack:"ref,omitempty"`
	Unique   *uniqueValue `msgpack:"unique,omitempty"`
	Debounce *debounce    `msgpack:"debounce,omitempty"`
}

// always is the condition of an effect that depends on nothing.
const always = 0

// arrivals decides what becomes of a page of entries. It does no I/O.
type arrivals struct {
	entries [][]byte
	read    []readEntry
	keyed   bool
	order   *limit.PerKey
	now     time.Time
	refs    string // what the refs that it gives begin with

	// moves has one for each entry, or for the first few if the others have to wait for those.
	moves   []arrival
	effects ConditionalEffects
	reports map[int][]*Report // by their condition
	due     time.Time
}

type readEntry struct {
	job *job.Job // nil if the entry is malformed
	err error
	// lost is set for the claim of a lost instance, whose bytes are evidence.
	lost bool
}

func (o *Owner) newArrivals(entries [][]byte, now time.Time) *arrivals {
	p := &arrivals{
		entries: entries, read: make([]readEntry, len(entries)), keyed: o.rules != nil, order: o.order, now: now, refs: job.NewRef() + "_",
		moves: make([]arrival, 0, len(entries)), reports: map[int][]*Report{},
	}
	for i, entry := range entries {
		j, stamps, err := job.Read(entry)
		p.read[i] = readEntry{j, err, stamps.Lost > 0}
	}
	return p
}

// decide plans the page. pending has the jobs that its debounce names would replace.
func (p *arrivals) decide(pending map[string]pendingJob) {
	replacements := newReplacements(p, pending)
	for i, e := range p.read {
		if replacements.hasToWait(e) {
			break
		}
		p.moves = append(p.moves, arrival{})
		switch {
		case e.lost:
			p.leave(i)
		case e.err != nil:
			p.bury(i)
		default:
			p.admit(i, replacements)
		}
	}
	replacements.finish()
}

// leaveToClaim plans only what per_key cannot do without.
func (p *arrivals) leaveToClaim() {
	p.moves = p.moves[:len(p.read)]
	if p.keyed {
		for i := range p.read {
			p.leave(i)
		}
	}
}

// leave sends an entry to its lane as it is. One that cannot run at its next claim takes a
// lane of the empty key, which has no limits.
func (p *arrivals) leave(i int) {
	e, m := p.read[i], &p.moves[i]
	if e.job == nil {
		return
	}
	if m.Priority = e.job.Priority; p.keyed && !e.lost && !e.job.Expired(p.now) {
		m.Key = e.job.Key
	}
	if m.Key != "" && e.job.HasFailed() {
		m.Ref = e.job.Ref
	}
}

func (p *arrivals) bury(i int) {
	raw, stamps := job.Unstamp(p.entries[i])
	if stamps.First == "" {
		stamps.First = p.newRef(i)
	}
	dead := job.Malformed(raw, stamps.First, p.read[i].err, p.now)
	p.moves[i] = arrival{Drop: true}
	p.effects.AddIf(always, Bury{Entry: script.Text(dead)})
	p.end(always, job.Describe(dead).Job, job.Dead)
}

// admit does for a job what an enqueue does, and sends it to its lane if it has one.
func (p *arrivals) admit(i int, replacements *replacements) {
	j, m := p.read[i].job, &p.moves[i]
	// An operator's retry is neither a duplicate nor a new push.
	revived := !j.DeadLetteredAt.IsZero()
	if revived {
		j.Revive()
	}
	first := !j.Read && takesEffectOnArrival(j)
	ordered := p.order.IsOrdered(j.Key)
	changed := first || j.Delay > 0 || j.Ordered != ordered || p.keyed && j.EnqueuedAt.IsZero() ||
		j.Priority != 0 && !bytes.HasPrefix(p.entries[i], []byte(`{"priority":`))
	if j.Ref == "" {
		j.Ref = p.newRef(i)
	}
	j.Anchor(p.now)
	j.Read, j.Ordered = j.Read || first, ordered

	if first && !j.Revived && j.Unique != "" {
		m.Unique = uniqueOf(j, p.now)
		p.end(i+1, j, job.Duplicate)
	}
	if first && !j.Revived && j.Debounce != "" {
		replacements.add(i)
		defer replacements.takePlace(i)
	}
	if at := j.NotBefore(); at.After(p.now) && !j.Expired(p.now) {
		if m.Later = new(ScheduleJob(j, at)); p.due.IsZero() || at.Before(p.due) {
			p.due = at
		}
		return
	}
	if p.leave(i); changed {
		m.Entry = script.Text(j.Encode())
	}
}

// takesEffectOnArrival reports whether a job has one of the fields that progress.lua looks for.
func takesEffectOnArrival(j *job.Job) bool {
	return j.Priority != 0 || j.Unique != "" || j.Debounce != "" || j.Delay > 0 || !j.RunAt.IsZero() || j.ExpiresIn > 0
}

// newRef has the form of a ticket, which tells it from the ref that an enqueue gives.
func (p *arrivals) newRef(i int) string { return p.refs + strconv.Itoa(i+1) }

// end adds what follows if a job ends with this outcome.
func (p *arrivals) end(condition int, j *job.Job, outcome job.Outcome) {
	r := &Report{Job: j, Outcome: outcome}
	p.reports[condition] = append(p.reports[condition], r)
	p.effects.AddIf(condition, append(r.EndEffects(p.now), r.Event())...)
}

// ended lists the jobs that have ended, given the conditions that were met.
func (p *arrivals) ended(met []int) []*Report {
	reports := p.reports[always]
	for _, condition := range met {
		reports = append(reports, p.reports[condition]...)
	}
	return reports
}
