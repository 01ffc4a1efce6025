package queue

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"time"

	"jobd/internal/job"
	"jobd/internal/limit"
	"jobd/internal/store/script"
)

// arrival is what becomes of one entry that has been read. arrive.lua describes the fields.
type arrival struct {
	Entry    string // its new bytes, if it changes
	Later    *laterJob
	Drop     bool
	Key      string
	Priority int
	Holder   *releaseKey
	Resumed  bool
	Suspends bool
	Unique   *uniqueValue
	Event    string
	Debounce *debounce
}

// laterJob is a Schedule whose entry travels apart from it.
type laterJob struct {
	Entry  string `msgpack:"-"`
	Score  string `msgpack:"score"`
	Ref    string `msgpack:"ref"`
	IDHash string `msgpack:"id_hash,omitempty"`
	Retry  bool   `msgpack:"retry,omitempty"`
}

// always is the condition of an effect that depends on nothing.
const always = 0

// accepted, plus a job's number, is the condition that the job is no duplicate.
const accepted = 1_000_000

// arrivals decides what becomes of a page of entries. It does no I/O.
type arrivals struct {
	queue   string
	entries [][]byte
	read    []readEntry
	keyed   bool
	order   *limit.PerKey
	now     time.Time
	refs    string // what the refs that it gives begin with

	beforeLaunch func(*job.Job)

	// moves has one for each entry, or for the first few if the others have to wait for those.
	moves   []arrival
	effects ConditionalEffects
	reports map[int][]*Report // by their condition
	due     time.Time
	keeping Keeping
	// signals says that some entries were signals.
	signals bool
}

type readEntry struct {
	job *job.Job // nil if the entry is malformed
	err error
	// lost is set for the claim of a lost instance, whose bytes are evidence.
	lost bool
}

func (o *Owner) newArrivals(entries [][]byte, now time.Time) *arrivals {
	p := &arrivals{
		queue: o.queue.name, entries: entries, read: make([]readEntry, len(entries)), keyed: o.rules != nil, order: o.order, keeping: o.keeping, now: now, refs: job.NewRef() + "_",
		moves: make([]arrival, 0, len(entries)), reports: map[int][]*Report{}, beforeLaunch: o.queue.BeforeLaunch,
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
		case e.job.Signal != "":
			p.signal(i)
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
		m.Key = e.job.LaneKey()
	}
	if m.Key != "" && e.job.MayHoldKey() {
		m.Holder = &releaseKey{m.Key, e.job.Ref}
	}
	m.Resumed = e.job.Wait != nil && !e.job.HasFailed() && !e.job.Ordered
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
		p.checkUnique(i)
	}
	if first && !j.Revived && j.Debounce != "" {
		replacements.add(i)
		defer replacements.takePlace(i)
	}
	if p.schedule(i) || j.Children != nil && p.launch(i) {
		return
	}
	if p.leave(i); changed {
		m.Entry = script.Text(j.Encode())
	}
}

// checkUnique has a job dropped if it is a duplicate. Mostly nothing but an event follows from that.
func (p *arrivals) checkUnique(i int) {
	r := &Report{Job: p.read[i].job, Outcome: job.Duplicate}
	p.moves[i].Unique, p.moves[i].Event = uniqueOf(r.Job, p.now), r.Event().Data
	p.reports[i+1] = []*Report{r}
	effects := slices.DeleteFunc(r.EndEffects(p.keeping, p.now), func(e Effect) bool {
		_, releases := e.(releaseUnique) // A duplicate does not have the value.
		return releases
	})
	p.effects.AddEndIf(i+1, p.keeping, effects...)
}

// schedule sets a job aside if it is not due yet, and reports whether it has.
func (p *arrivals) schedule(i int) bool {
	j := p.read[i].job
	at := j.NotBefore()
	if !at.After(p.now) || j.Expired(p.now) {
		return false
	}
	later := laterJob(ScheduleJob(j, at))
	if p.moves[i].Later, p.moves[i].Entry = &later, later.Entry; p.due.IsZero() || at.Before(p.due) {
		p.due = at
	}
	return true
}

// launch suspends a job for the children that it declares, and reports whether it has. One that
// other jobs can hold up or make needless is left for its claim, and so is one that has to go dead.
func (p *arrivals) launch(i int) bool {
	j, m := p.read[i].job, &p.moves[i]
	if j.Expired(p.now) || j.Debounce != "" || j.Cache != "" || j.Ordered || j.Revived && j.Unique != "" {
		return false
	}
	p.beforeLaunch(j)
	effects, err := WaitForDeclared(j, p.queue, p.now)
	if err != nil {
		return false
	}
	if m.Suspends = true; m.Unique != nil {
		m.Unique = uniqueOf(j, p.now)
	}
	r, condition := &Report{Job: j, Outcome: job.Suspended}, accepted+i+1
	p.reports[condition] = append(p.reports[condition], r)
	p.effects.AddIf(condition, slices.Concat(effects, keptWhileSuspended(j, p.now), []Effect{r.Event()})...)
	return true
}

// signal delivers an entry that is a signal, once it is due.
func (p *arrivals) signal(i int) {
	j := p.read[i].job
	j.Ref, j.Read = cmp.Or(j.Ref, p.newRef(i)), false
	if j.Anchor(p.now); p.schedule(i) {
		return
	}
	r := Report{Job: j, Outcome: job.Expired}
	if p.moves[i].Drop = true; !j.Expired(p.now) {
		p.effects.AddIf(always, signalOf(j), signalledEvent(j))
		p.signals, r.Outcome = true, job.Succeeded
	}
	p.effects.AddIf(always, r.EndEffects(p.keeping, p.now)...) // Its sender may be waiting for that.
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
	p.effects.AddEndIf(condition, p.keeping, append(r.EndEffects(p.keeping, p.now), r.Event())...)
}

// ended lists the jobs that have ended or been suspended, given the conditions that were met.
func (p *arrivals) ended(met []int) []*Report {
	reports := p.reports[always]
	for _, condition := range met {
		reports = append(reports, p.reports[condition]...)
	}
	return reports
}
