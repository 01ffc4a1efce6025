package queue

import (
	"slices"
	"time"

	"jobd/internal/job"
)

// Place is where an entry goes.
type Place uint8

// The places of a queue. Nowhere is for a job that has ended.
const (
	Nowhere Place = iota
	Waiting
	Scheduled
	Dead
	// Held is for a claimed job that has to wait for a lock or for another job's result.
	Held
)

// Delivery is an entry and its destination.
type Delivery struct {
	To    Place
	Entry []byte
	At    time.Time // when a Scheduled or Held entry is due
}

// Settlement is what becomes of a claim. All of it happens, or none, and once.
// An entry that goes back to Waiting goes to the front.
type Settlement struct {
	Delivery
	// Job and Outcome say what happened, if anything did. An outcome that ends
	// the job releases its markers, and is stored for those who asked to know.
	Job     *job.Job
	Outcome job.Outcome
	// Result is a success's result as JSON, if the job has a use for it.
	Result []byte
	Cut    bool
	// CacheFor is how long other jobs may share the result.
	CacheFor time.Duration
	// Ran says that a handler had the job, so that it has used its key's rate.
	Ran  bool
	Took time.Duration
	// Next is the entries of the next stage, which go to the queue's outbox.
	Next [][]byte
}

func (s *Settlement) size() int {
	size := len(s.Entry) + 3*len(s.Result)
	for _, entry := range s.Next {
		size += len(entry)
	}
	return size
}

// deliveries gathers entries as the prelude's deliver reads them.
type deliveries struct{ waiting, scheduled, dead []any }

func (d *deliveries) add(e *Delivery) {
	switch e.To {
	case Waiting:
		d.waiting = append(d.waiting, e.Entry)
	case Scheduled:
		d.scheduled = append(d.scheduled, job.AppendTime(nil, e.At), e.Entry)
	case Dead:
		d.dead = append(d.dead, e.Entry)
	case Nowhere, Held:
	}
}

func (d *deliveries) appendTo(a args) args {
	return a.section(d.waiting).section(d.scheduled).section(d.dead)
}

// endings gathers what follows from outcomes, wherever the jobs were.
type endings struct {
	stored, released, events []any
	text                     []byte // what the events' data is cut from
}

func (e *endings) add(s *Settlement, now time.Time) {
	if s.Outcome == "" {
		return
	}
	start := len(e.text)
	e.text = appendEventData(e.text, s)
	e.events = append(e.events, string(s.Outcome), e.text[start:])
	if !s.Outcome.Ends() {
		return
	}
	j := s.Job
	e.stored = appendRecords(e.stored, s, now)
	if j.Unique != "" {
		e.released = append(e.released, j.Unique, j.Ref, j.UniqueFor.Milliseconds())
	}
}

// batch gathers settlements as exchange.lua reads them.
type batch struct {
	owner *Owner
	now   time.Time
	size  int

	deliveries
	endings
	blocked, tickets, cached, scattered []any
	outbox                              []byte
	unused                              [][]any
	oldest                              int
}

// add takes the claims in the order of their position in the list.
func (b *batch) add(c *Claim, position int) {
	s := c.settlement
	b.size += s.size()
	if position == b.oldest {
		b.oldest++
	} else {
		b.scattered = append(b.scattered, -position-1)
	}

	switch {
	case c.fromLane:
		b.leaveLane(c)
	case s.To == Held:
		b.blocked = append(b.blocked, job.AppendTime(nil, s.At), s.Entry)
	default:
		b.deliveries.add(&s.Delivery)
	}
	b.endings.add(s, b.now)
	if s.Outcome == job.Cancelled {
		b.stored = append(b.stored, cancelReceipt(c.Ticket()), "", cancelTTL.Milliseconds())
	}
	for _, entry := range s.Next {
		b.outbox = appendToBatch(b.outbox, entry)
	}
	if c.computing && s.Job != nil && s.Job.Cache != "" {
		var result []byte
		if s.CacheFor > 0 && !s.Cut {
			result = append([]byte("="), s.Result...)
		}
		b.cached = append(b.cached, cacheName(s.Job.Key, s.Job.Cache), b.owner.computing(c), result, s.CacheFor.Milliseconds())
	}
}

func (b *batch) leaveLane(c *Claim) {
	s := c.settlement
	b.tickets = append(b.tickets, c.Ticket())
	row := []any{len(b.tickets), "", "", !s.Ran}
	switch s.To {
	case Held:
		row[1], row[2] = s.Entry, s.At.UnixMilli()
	case Waiting:
		row[1] = s.Entry
	default:
		b.deliveries.add(&s.Delivery)
		if s.Ran {
			return
		}
	}
	b.unused = append(b.unused, row)
}

func (b *batch) appendTo(a args) args {
	// What is pushed to the front last is taken first.
	slices.Reverse(b.waiting)
	slices.Reverse(b.unused)
	a = b.deliveries.appendTo(append(a, b.outbox)).section(b.blocked).section(b.tickets).section(slices.Concat(b.unused...))
	a = a.section(b.stored).section(b.cached).section(b.released)
	return append(a, b.oldest).section(b.scattered).section(b.events)
}
