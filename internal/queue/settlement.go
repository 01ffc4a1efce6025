package queue

import (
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
)

// Delivery is an entry and its destination.
type Delivery struct {
	To    Place
	Entry []byte
	At    time.Time // when a Scheduled entry is due
}

// Settlement is what becomes of a claim. All of it happens, or none, and once.
// An entry that goes back to Waiting goes to the front.
type Settlement struct {
	Delivery
	// Record, if set, is stored for those who asked to know the job's outcome.
	Record *Record
}

func (s *Settlement) size() int {
	if s.Record != nil {
		return len(s.Entry) + 2*len(s.Record.Result) + 2*len(s.Record.Error)
	}
	return len(s.Entry)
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
	case Nowhere:
	}
}

func (d *deliveries) appendTo(a args) args {
	return a.section(d.waiting).section(d.scheduled).section(d.dead)
}
