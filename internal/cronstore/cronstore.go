// Package cronstore keeps the schedules that are set at run time, and knows which of them are due.
//
// They share one Cluster slot, and their queues do not. So a tick takes three calls: Take, the
// call that enqueues the tick of any cron entry once, and Finish. Any of them may be repeated.
package cronstore

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"jobd/internal/cron"
	"jobd/internal/job"
	"jobd/internal/store"
)

// MaxSchedules is how many schedules one prefix may have.
const MaxSchedules = 1_000_000

//go:embed lua
var sources embed.FS

// Table is all the schedules under one prefix.
type Table struct {
	*store.KeyGroup
	most int
}

// Open returns the table without contacting Redis.
func Open(db *store.Store) *Table {
	db.Retain(db.CronKey())
	return &Table{db.Group(db.CronKey()), MaxSchedules}
}

// Channel gets an empty message when a schedule is set that is due before all others. It is
// named as if for a queue without a name, which the ACL for queues allows.
func (t *Table) Channel() string { return t.Store().QueueKey("") + ":cron" }

// Schedule is a stored entry, and how far its ticks have got. lua/lib/schedules.lua describes the times.
type Schedule struct {
	cron.Entry
	Since, Through, Furthest, Taken time.Time
	TakenQueue                      string
	// Err is why the schedule cannot be read. Only its name can be relied on then.
	Err error
}

// decoder reads records. Many share a timing, which it then reads once.
type decoder map[string]*cron.Schedule

func (d decoder) decode(name, record string, template []byte) *Schedule {
	s := &Schedule{Entry: cron.Entry{Name: name}}
	if err := d.fill(s, record, template); err != nil {
		s.Err = fmt.Errorf("the schedule %s cannot be read (%w): set it again, or delete it", name, err)
	}
	return s
}

func (d decoder) fill(s *Schedule, record string, template []byte) (err error) {
	fields := strings.SplitN(record, " ", 8)
	if len(fields) < 8 {
		return errors.New("its record is damaged")
	}
	for i, t := range []*time.Time{&s.Since, &s.Through, &s.Furthest, &s.Taken} {
		ms, err := strconv.ParseInt(fields[i], 10, 64)
		if err != nil {
			return err
		}
		if ms != 0 {
			*t = time.UnixMilli(ms)
		}
	}
	s.TakenQueue, s.Queue, s.AllowOverlap = fields[4], fields[5], fields[6] == "allow"
	timing := fields[7]
	if d[timing] == nil {
		if d[timing], err = cron.ParseTiming(timing); err != nil {
			return err
		}
	}
	s.Schedule = d[timing]
	if len(template) == 0 {
		return nil
	}
	j, err := job.Parse(template)
	s.Template = *cmp.Or(j, &job.Job{})
	return err
}
