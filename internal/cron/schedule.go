// Package cron says when a recurring job is due, and what that job is. It does no I/O.
package cron

import (
	"errors"
	"math/bits"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	gocron "github.com/netresearch/go-cron"

	"jobd/internal/job"
	"jobd/internal/lazyregexp"
)

const (
	// searchYears covers the rarest date: February 29 on a given weekday can be 40 years away.
	searchYears = 41
	maxEvery    = 365 * 24 * time.Hour
	// starBit is the parser's note that a field has a "*" anywhere. Vixie's rule looks only at its start.
	starBit = 1 << 63
	example = `write minute, hour, day, month and weekday, as in "30 2 * * *", or @hourly, @daily, @weekly, @monthly, @yearly or "@every 10s"`
)

var (
	parser = gocron.MustNewParser(gocron.Second | gocron.Minute | gocron.Hour | gocron.Dom | gocron.Month | gocron.Dow | gocron.Extended).WithMaxSearchYears(searchYears)

	shorthands = map[string]string{
		"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
		"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
		"@minutely": "* * * * *", "@every_minute": "* * * * *",
	}

	zonePrefix = lazyregexp.New(`^(?i:CRON_TZ|TZ)=["']?([^\s"']*)["']? `)
	awsWrapper = lazyregexp.New(`^cron\((.*)\)$`)
)

// Schedule is a series of ticks, each on a whole second.
type Schedule struct {
	text  string
	zone  *time.Location
	every time.Duration
	// wall matches readings of the wall clock, which it is given as if they were UTC.
	wall *gocron.SpecSchedule
	// fixed means set times of day, which a change of the clocks must neither drop nor double.
	fixed bool
}

// LoadZone finds a zone by its IANA name. The host's own is refused, since the instances of a fleet may disagree on it.
func LoadZone(name string) (*time.Location, bool) {
	zone, err := time.LoadLocation(name)
	return zone, err == nil && name != "" && name != "Local" && name != "localtime"
}

// Parse reads a schedule. One that starts with CRON_TZ= or TZ= has that zone in place of the given one.
// Its errors continue a sentence that starts with the text.
func Parse(text string, zone *time.Location) (*Schedule, error) {
	s := &Schedule{text: strings.Join(strings.Fields(text), " "), zone: zone}
	if m := zonePrefix().FindStringSubmatch(s.text); m != nil {
		var ok bool
		if s.zone, ok = LoadZone(m[1]); !ok {
			return nil, errors.New("names no time zone: use a name such as Europe/Madrid, America/New_York or UTC")
		}
		s.text = s.text[len(m[0]):]
	}
	text = awsWrapper().ReplaceAllString(strings.ToLower(s.text), "$1")
	if interval, ok := strings.CutPrefix(text+" ", "@every "); ok {
		return s, s.setEvery(strings.ReplaceAll(interval, " ", ""))
	}
	if text == "@reboot" {
		return nil, errors.New("is not a schedule, since a fleet has no one start: run `jobd enqueue` when the machine starts")
	}
	if long, ok := shorthands[text]; ok {
		text = long
	}
	return s, s.setFields(strings.Fields(text))
}

func (s *Schedule) setFields(written []string) error {
	written, err := sixFields(written)
	if err != nil {
		return err
	}
	respelled := make([]string, len(written))
	for place, text := range written {
		if respelled[place], err = respell(place, text); err != nil {
			return err
		}
	}
	parsed, err := parser.Parse(strings.Join(respelled, " "))
	if err != nil {
		return errors.New("is not a schedule: " + example)
	}
	wild := func(place int) bool { return written[place][0] == '*' || written[place] == "?" }
	s.wall, s.fixed = parsed.(*gocron.SpecSchedule), !wild(minute) && !wild(hour)
	s.wall.Location, s.wall.DowOrDom = time.UTC, !wild(dayOfMonth) && !wild(weekday)
	s.wall.Dom &^= starBit
	s.wall.Dow &^= starBit
	if s.wall.Second == 0 || s.wall.Minute == 0 || s.wall.Hour == 0 || s.Next(time.Now()).IsZero() {
		return errors.New("never fires: choose a date and a time that exist")
	}
	return nil
}

func (s *Schedule) setEvery(text string) (err error) {
	s.every, err = job.ParseDuration(text)
	switch {
	case err != nil || s.every < time.Second || s.every > maxEvery || s.every%time.Second != 0:
		return errors.New(`needs an interval of whole seconds, from 1s to 365d: write it like "@every 10s"`)
	case s.zone != time.UTC:
		return errors.New("follows no time zone: remove timezone, or write five fields")
	}
	return nil
}

// String is the schedule as written, with single spaces.
func (s *Schedule) String() string { return s.text }

// Zone is the time zone of the schedule's fields.
func (s *Schedule) Zone() *time.Location { return s.zone }

// Frequent reports whether ticks are less than a minute apart.
func (s *Schedule) Frequent() bool {
	if s.every > 0 {
		return s.every < time.Minute
	}
	return bits.OnesCount64(s.wall.Second&^starBit) > 1
}

// Next is the first tick after t, or zero if there is none.
func (s *Schedule) Next(t time.Time) time.Time {
	if s.every > 0 {
		// Counting from the Unix epoch makes every instance agree.
		step := int64(s.every / time.Second)
		return time.Unix((t.Unix()/step+1)*step, 0).UTC()
	}
	// Each iteration searches one stretch of time in which the zone's offset is constant.
	for from := t.Truncate(time.Second).Add(time.Second); from.Year() <= t.Year()+searchYears; {
		start, end := from.In(s.zone).ZoneBounds()
		if !end.IsZero() && !end.After(from) {
			end = from.Add(time.Hour) // ZoneBounds ends a leap year a day early
		}
		offset := s.offset(from)
		reading := from.UTC().Add(offset)
		if s.fixed && !start.IsZero() {
			// Readings that the clocks showed before they went back have been dealt with.
			if shown := start.UTC().Add(s.offset(start.Add(-time.Second))); shown.After(reading) {
				reading = shown
			}
		}
		match := s.wall.Next(reading.Add(-time.Second))
		if match.IsZero() {
			break
		}
		if tick := match.Add(-offset); end.IsZero() || tick.Before(end) {
			return tick
		}
		if skipped := match.Before(end.Add(s.offset(end))); skipped && s.fixed {
			return end.UTC()
		}
		from = end
	}
	return time.Time{}
}

func (s *Schedule) offset(t time.Time) time.Duration {
	_, seconds := t.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Latest is the last tick that is after since and not after now, or zero if there is none.
// It bisects, so the number of ticks in between does not matter.
func (s *Schedule) Latest(since, now time.Time) time.Time {
	var latest time.Time
	for probe, end := since, now; ; probe = latest.Add(end.Sub(latest) / 2) {
		if tick := s.Next(probe); !tick.IsZero() && !tick.After(now) {
			latest = tick
		} else {
			end = probe
		}
		if latest.IsZero() || end.Sub(latest) < time.Second {
			return latest
		}
	}
}
