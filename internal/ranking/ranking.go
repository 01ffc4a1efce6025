// Package ranking keeps, for each queue and UTC day, the slowest jobs, percentiles of
// run time and leaderboards of keys and types; and recent counts of each outcome.
// All of it takes bounded space, in an instance and in Redis.
package ranking

import (
	"embed"
	"fmt"
	"strings"
	"time"
)

//go:embed lua
var sources embed.FS

// What a day has room for. With maxLabel, these keep it under 1 MB in Redis.
const (
	MaxKeys    = 1000
	MaxTypes   = 250
	MaxSlowest = 100
)

// KeptDays is how long a day's rankings outlast the day.
const KeptDays = 7

const day = 24 * time.Hour

func dayOf(t time.Time) time.Time { return t.UTC().Truncate(day) }

func expiry(start time.Time) time.Time { return start.Add((1 + KeptDays) * day) }

// ParseDay reads "today", "yesterday" or a date, and refuses a day that cannot have rankings.
func ParseDay(text string, now time.Time) (time.Time, error) {
	today := dayOf(now)
	switch text = strings.TrimSpace(text); strings.ToLower(text) {
	case "today":
		return today, nil
	case "yesterday":
		return today.Add(-day), nil
	}
	date, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return date, fmt.Errorf("%.40q is not a day: use today, yesterday or a date such as %s", text, today.Format(time.DateOnly))
	}
	if first := today.Add(-KeptDays * day); date.Before(first) || date.After(today) {
		return date, fmt.Errorf("%s has no rankings: choose a day from %s to %s (UTC)", text, first.Format(time.DateOnly), today.Format(time.DateOnly))
	}
	return date, nil
}
