package job

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"jobd/internal/lazyregexp"
)

// maxTimeText is longer than any language prints a time.
const maxTimeText = 160

// layouts are the ways to write a date and a time of day, once the weekday and the zone are taken out.
// Any of them may have a fraction after the seconds.
var layouts = []string{
	"2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02T15", // ISO 8601
	"2006-01-02 15:04:05", "2006-01-02 15:04", // SQL, Python, Ruby, Go
	"20060102T150405", "20060102T1504", // ISO 8601's basic form, iCalendar
	"2006/01/02 15:04:05",
	"2 Jan 2006 15:04:05", "2 Jan 2006 15:04", "2 Jan 06 15:04:05", "2 Jan 06 15:04", // mail, HTTP, Rails, Perl
	"2-Jan-2006 15:04:05", "2-Jan-06 15:04:05", // cookies
	"Jan 2 2006 15:04:05",                        // JavaScript
	"Jan 2 15:04:05 2006", "2 Jan 15:04:05 2006", // date, git, java.util.Date, PostgreSQL's own style
	"Jan 2 3:04:05 PM 2006", "2 Jan 2006 3:04:05 PM", // date, in the United States
	"02.01.2006 15:04:05", // PostgreSQL's German style
}

// abbreviations has those that stand for one offset. CST, IST, BST, AST and PST each stand for several. The
// summer times of those zones are left out with them, so that a producer does not work for only half the year.
var abbreviations = map[string]string{
	"Z": "+00", "UT": "+00", "UTC": "+00", "GMT": "+00",
	"WET": "+00", "WEST": "+01", "CET": "+01", "CEST": "+02", "EET": "+02", "EEST": "+03", "MSK": "+03",
	"WAT": "+01", "CAT": "+02", "SAST": "+02", "EAT": "+03",
	"PKT": "+05", "WIB": "+07", "HKT": "+08", "SGT": "+08", "JST": "+09", "KST": "+09",
	"AWST": "+08", "ACST": "+0930", "ACDT": "+1030", "AEST": "+10", "AEDT": "+11", "NZST": "+12", "NZDT": "+13",
	"EST": "-05", "EDT": "-04", "MST": "-07", "MDT": "-06", "AKST": "-09", "AKDT": "-08", "HST": "-10",
}

var (
	// remarks matches what says nothing about the instant: a weekday, the sign of a year, the zone's name after
	// an offset as Java and JavaScript add it, and Go's monotonic reading.
	remarks = lazyregexp.New(`(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |\+)|(?:(?:\[[^\]]*\])+| \(.*\)| m=[+-][\d.]+)$`)
	// aroundZone splits a time into what comes before its zone, the zone, and a year that may follow.
	aroundZone = lazyregexp.New(`(?i)^(.*?(?:\d:\d\d(?::\d\d)?|\dT\d{2,6})(?:[.,]\d+)?(?: [AP]M)?(?: \d{4})?) ?([a-z+-].*?)?( \d{4})?$`)
	// offset may be followed by an abbreviation, as Go prints it.
	offset       = lazyregexp.New(`(?i)^(?:GMT|UTC)?([+-])(\d\d?)(?::?([0-5]\d))?(?: (?:[a-z]+|[+-]\d+))?$`)
	zoneName     = lazyregexp.New(`^[A-Z][A-Za-z]+(?:/[\w+-]+){1,2}$`)
	dayAndMonth  = lazyregexp.New(`^\d\d?[/-]\d\d?[/-]\d{4}\b`)
	dateAlone    = lazyregexp.New(`^\d{4}-\d\d-\d\d$`)
	errNotATime  = errors.New(`is not a time: write RFC 3339 with a zone ("2030-01-02T15:04:05Z") or Unix seconds`)
	errNoZone    = errors.New(`has no zone, so it could be any of several times: add "Z" for UTC, or an offset such as "+01:00"`)
	errDateAlone = errors.New(`has no time of day and no zone: write it like "2030-01-02T00:00:00Z"`)
	errDayOrder  = errors.New(`may have the day or the month first: start with the year, as in "2030-01-02T15:04:05Z"`)
)

// parseTimeText reads a time with a zone, as common languages and databases print it.
// Its errors continue a sentence that starts with the text.
func parseTimeText(text string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	if len(text) > maxTimeText {
		return time.Time{}, errNotATime
	}
	text = remarks().ReplaceAllString(strings.Join(strings.Fields(text), " "), "")
	parts := aroundZone().FindStringSubmatch(text)
	switch {
	case dateAlone().MatchString(text):
		return time.Time{}, errDateAlone
	case dayAndMonth().MatchString(text):
		return time.Time{}, errDayOrder
	case parts == nil:
		return time.Time{}, errNotATime
	}
	reading := strings.ToUpper(parts[1] + parts[3])
	for _, layout := range layouts {
		if wall, err := time.Parse(layout, reading); err == nil {
			return inZone(wall, parts[2])
		}
	}
	return time.Time{}, errNotATime
}

// inZone is the instant at which the clocks of a zone show wall, which is given as if it were UTC.
func inZone(wall time.Time, zone string) (time.Time, error) {
	if known, ok := abbreviations[strings.ToUpper(zone)]; ok {
		zone = known
	}
	if m := offset().FindStringSubmatch(zone); m != nil {
		hours, _ := strconv.Atoi(m[1] + m[2])
		minutes, _ := strconv.Atoi(m[1] + "0" + m[3])
		if hours < -23 || hours > 23 {
			return time.Time{}, errNotATime
		}
		return wall.Add(-time.Duration(hours*60+minutes) * time.Minute), nil
	}
	if zone == "" {
		return time.Time{}, errNoZone
	}
	if zoneName().MatchString(zone) {
		if location, err := time.LoadLocation(zone); err == nil {
			return inLocation(wall, location)
		}
	}
	return time.Time{}, fmt.Errorf(`has the zone %s, which is ambiguous or unknown: write its offset, such as "-06:00", or give the time in UTC`, quote(zone))
}

// inLocation refuses a reading that a change of the clocks skips or repeats.
func inLocation(wall time.Time, location *time.Location) (time.Time, error) {
	var found []time.Time
	for _, near := range []time.Time{wall.Add(-day), wall.Add(day)} {
		_, assumed := near.In(location).Zone()
		t := wall.Add(-time.Duration(assumed) * time.Second)
		if _, actual := t.In(location).Zone(); actual == assumed {
			found = append(found, t)
		}
	}
	if len(found) == 0 || !found[0].Equal(found[len(found)-1]) {
		return time.Time{}, errors.New("is skipped or repeated when the clocks change there: write its offset, or give the time in UTC")
	}
	return found[0], nil
}
