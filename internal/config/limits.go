package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"jobd/internal/job"
	"jobd/internal/limit"
	"jobd/internal/limit/ratelimit"
)

const (
	maxRunning = 1_000_000
	// maxOverrides bounds what every claim of a keyed queue sends to Redis.
	maxOverrides = 1000
	// MaxRateName is the longest name of a limiter, in bytes.
	MaxRateName = 1024
)

var keyRuleSettings = section[limit.KeyRule]{
	"max_running": {read: func(r *limit.KeyRule, v value) error { return v.integer(&r.MaxRunning, 1, maxRunning) }},
	"rate":        {read: func(r *limit.KeyRule, v value) error { return v.rate(&r.Rate) }},
	"ordered":     {read: func(r *limit.KeyRule, v value) error { return v.boolean(&r.Ordered) }},
}

// perKeySettings leaves the overrides for later, since they build on the others.
var perKeySettings = section[limit.KeyRule]{
	"max_running": keyRuleSettings["max_running"],
	"rate":        keyRuleSettings["rate"],
	"ordered":     keyRuleSettings["ordered"],
	"overrides":   {read: func(*limit.KeyRule, value) error { return nil }},
}

func (v value) rate(into *ratelimit.Rate) error {
	text, err := v.text()
	if err != nil {
		return err
	}
	if *into, err = ratelimit.ParseRate(text); err != nil {
		return v.fail(err.Error(), "")
	}
	return nil
}

func readRateName(q *Queue, v value) (err error) {
	if q.RateName, err = v.text(); err != nil {
		return err
	}
	if q.RateName == "" || len(q.RateName) > MaxRateName {
		return v.reject(q.RateName, "is not a limiter's name", "write a short one, such as mail-provider")
	}
	return nil
}

func readPerKey(q *Queue, v value) error {
	p := &limit.PerKey{}
	given, err := perKeySettings.read(&p.KeyRule, v)
	if err != nil {
		return err
	}
	if err := checkOrder(p.KeyRule, v); err != nil {
		return err
	}
	if e, ok := find(given, "overrides"); ok {
		if p.Overrides, err = readOverrides(e.value, p.KeyRule); err != nil {
			return err
		}
	}
	if p.KeyRule == (limit.KeyRule{}) && len(p.Overrides) == 0 {
		return v.fail("sets no limit", "add a max_running, a rate, ordered: true or overrides")
	}
	q.PerKey = p
	return nil
}

func checkOrder(rule limit.KeyRule, v value) error {
	if rule.Ordered && rule.MaxRunning > 1 {
		return v.fail(fmt.Sprintf("is ordered, which runs one job of a key at a time, but has a max_running of %d", rule.MaxRunning),
			"set max_running: 1, or ordered: false")
	}
	return nil
}

func readOverrides(v value, base limit.KeyRule) (map[string]limit.KeyRule, error) {
	entries, err := v.entries()
	if err != nil {
		return nil, err
	}
	if len(entries) > maxOverrides {
		return nil, v.fail(fmt.Sprintf("has %d entries, and the limit is %d", len(entries), maxOverrides), `group the keys into tiers, such as "free:*"`)
	}
	overrides := map[string]limit.KeyRule{}
	for _, e := range entries {
		if e.name == "" || strings.Count(e.name, "*") > 1 {
			return nil, e.reject(e.name, "is not a key or a pattern", `write a key, or a pattern with one *, such as "free:*"`)
		}
		rule := base
		given, err := keyRuleSettings.read(&rule, e.value)
		if err != nil {
			return nil, err
		}
		if len(given) == 0 { // it reads like an exemption, and would be none
			return nil, e.fail("sets no limit", "add a max_running or a rate")
		}
		if err := checkOrder(rule, e.value); err != nil {
			return nil, err
		}
		overrides[e.name] = rule
	}
	return overrides, nil
}

// nameRate gives a queue's rate its name, which the queues read so far may share.
func nameRate(c *Config, q *Queue, e entry, given []entry) error {
	if q.Rate.Limit == 0 {
		if named, ok := find(given, "rate_name"); ok {
			return named.fail("names a rate that the queue does not have", "add one, such as rate: 60/1m")
		}
		return nil
	}
	if q.RateName == "" {
		q.RateName = "queue:" + e.name
	}
	for _, name := range slices.Sorted(maps.Keys(c.Queues)) {
		if other := c.Queues[name]; other.RateName == q.RateName && other.Rate.Window != q.Rate.Window {
			rate, _ := find(given, "rate")
			return rate.fail(fmt.Sprintf("has a window of %s, but queue %s shares the name %q with one of %s",
				job.FormatDuration(q.Rate.Window), name, q.RateName, job.FormatDuration(other.Rate.Window)),
				"use one window for a name: two would erase each other's history")
		}
	}
	return nil
}
