package cron

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jobd/internal/lazyregexp"
)

// A field is one part of a schedule.
type field struct {
	name    string
	size    int    // how many values it has
	allowed string // for an error
}

// The places of the fields, with the seconds that a schedule may leave out.
const (
	second = iota
	minute
	hour
	dayOfMonth
	month
	weekday
)

var fields = [...]field{
	second:     {"second", 60, "0 to 59"},
	minute:     {"minute", 60, "0 to 59"},
	hour:       {"hour", 24, "0 to 23"},
	dayOfMonth: {"day", 31, "1 to 31, L for the last day, L-3, LW or 15W"},
	month:      {"month", 12, "1 to 12, or jan to dec"},
	weekday:    {"weekday", 7, "0 to 7, sun to sat, fri#2 for the month's second Friday or friL for its last"},
}

var (
	weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}
	// shortNames gives the parser the three letters that it knows.
	shortNames = strings.NewReplacer(
		"sunday", "sun", "monday", "mon", "tuesday", "tue", "tues", "tue", "wednesday", "wed", "thursday", "thu", "thurs", "thu", "thur", "thu",
		"friday", "fri", "saturday", "sat", "january", "jan", "february", "feb", "march", "mar", "april", "apr", "june", "jun", "july", "jul",
		"august", "aug", "september", "sep", "sept", "sep", "october", "oct", "november", "nov", "december", "dec", "last", "l")
	lastWeekday  = lazyregexp.New(`^(?:([0-7]|[a-z]{3})(?:l|#-1)|l([0-7]))$`)
	namesWeekday = lazyregexp.New(strings.Join(weekdays, "|"))
	// numbersWeekday finds a weekday that is given by its number, as opposed to the number in "fri#2" or "*/2".
	numbersWeekday = lazyregexp.New(`(?:^|[,l-])\d`)
)

// sixFields returns a schedule's fields from the second to the weekday. Other programs put seconds before the
// usual five or a year after them, so more than five are read only where they show which is meant.
func sixFields(written []string) ([]string, error) {
	onlyWeekday := func(text string) bool { return text == "?" || namesWeekday().MatchString(text) }
	switch n := len(written); {
	case n == 5:
		return slices.Concat([]string{"0"}, written), nil
	case n < 5 || n > 7:
		return nil, errors.New("is not a schedule: " + example)
	case n == 6 && onlyWeekday(written[5]), n == 7 && written[6] == "*":
		written = written[:6]
	case n == 6 && written[5] == "*" && onlyWeekday(written[4]):
		written = slices.Concat([]string{"0"}, written[:5])
	default:
		return nil, fmt.Errorf(`has %d fields, and the others could be seconds, a year or a command: write only minute, hour, day, month and weekday, or "@every 10s"`, n)
	}
	if numbersWeekday().MatchString(written[weekday]) {
		return nil, errors.New(`numbers its weekday, and with more than five fields 1 is Sunday to some programs and Monday to others: write the name, as in "mon"`)
	}
	if isAny := func(text string) bool { return text == "*" || text == "?" }; !isAny(written[dayOfMonth]) && !isAny(written[weekday]) {
		return nil, errors.New(`has both a day and a weekday, and with more than five fields some programs want both to match and others either: write "mon#1" for a month's first Monday, or use five fields for either`)
	}
	return written, nil
}

// respell turns the field at a place into one that the parser reads, or says what is wrong with it.
func respell(place int, text string) (string, error) {
	f, items := fields[place], strings.Split(shortNames.Replace(text), ",")
	for i, item := range items {
		if place == weekday {
			item = wrapWeek(lastWeekday().ReplaceAllString(item, "$1$2#l"))
		}
		if items[i] = item; item == "" || readable(place, item) {
			continue
		}
		span, stepText, _ := strings.Cut(item, "/")
		step, _ := strconv.Atoi(stepText)
		switch {
		case step < 1 || !readable(place, span+"/1"):
			return "", fmt.Errorf(`has %.20q as its %s: use %s, with "*", lists, ranges and steps`, item, f.name, f.allowed)
		case step > f.size:
			return "", fmt.Errorf(`has a step of %d in its %s, which starts over after %d: for an interval, write it like "@every 90m"`, step, f.name, f.size)
		}
		// The parser refuses a step that reaches only the first value, as in "*/60".
		if items[i], _, _ = strings.Cut(span, "-"); items[i] == "*" || items[i] == "?" {
			items[i] = "0"
			if place == dayOfMonth || place == month {
				items[i] = "1"
			}
		}
	}
	return strings.Join(items, ","), nil
}

func readable(place int, item string) bool {
	probe := slices.Repeat([]string{"*"}, len(fields))
	probe[place] = item
	_, err := parser.Parse(strings.Join(probe, " "))
	return err == nil
}

var steppedRange = lazyregexp.New(`^(\w+)-(\w+)/([1-7])$`)

// wrapWeek spells out a range such as "sat-tue/2", in which the parser would count Sunday twice, as 7 and 0.
func wrapWeek(item string) string {
	m := steppedRange().FindStringSubmatch(item)
	if m == nil {
		return item
	}
	number := func(text string) int {
		if n, err := strconv.Atoi(text); err == nil && n <= 7 {
			return n
		}
		return slices.Index(weekdays, text)
	}
	from, to := number(m[1]), number(m[2])
	if to < 0 || from <= to {
		return item
	}
	var days []string
	for day := from; day <= to+7; day += number(m[3]) {
		days = append(days, weekdays[day%7])
	}
	return strings.Join(days, ",")
}
