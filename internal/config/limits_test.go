package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/limit"
	"jobd/internal/limit/ratelimit"
)

func TestOverridesAreMergedOverTheKeyRule(t *testing.T) {
	t.Parallel()
	c := load(t, `queues:
  a:
    command: cat
    rate: 60/minute
    max_running: 20
    per_key:
      overrides: {acme: {rate: 100/1s}, "free:*": {max_running: 2}, 007: {max_running: 3}}
      max_running: 1
      rate: 10/s
  b: {command: cat, rate: 5/60s, rate_name: "queue:a"}
`)
	perSecond := func(n int) ratelimit.Rate { return ratelimit.Rate{Limit: n, Window: time.Second} }
	a := c.Queues["a"]
	assert.Equal(t, ratelimit.Rate{Limit: 60, Window: time.Minute}, a.Rate)
	assert.Equal(t, "queue:a", a.RateName)
	assert.Equal(t, "queue:a", c.Queues["b"].RateName)
	assert.Equal(t, 20, a.MaxRunning)
	assert.Equal(t, &limit.PerKey{
		KeyRule: limit.KeyRule{MaxRunning: 1, Rate: perSecond(10)},
		Overrides: map[string]limit.KeyRule{
			"acme":   {MaxRunning: 1, Rate: perSecond(100)},
			"free:*": {MaxRunning: 2, Rate: perSecond(10)},
			"007":    {MaxRunning: 3, Rate: perSecond(10)},
		},
	}, a.PerKey)
}

func TestMistakesInLimits(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"rate: 60":                      "such as 60/1m",
		"rate: 0/1s":                    "out of range",
		"rate_name: mail":               "does not have",
		"rate: 1/1s, rate_name: ''":     "such as mail-provider",
		"rate: 1/1s, rate_name: shared": `queue first shares the name "shared"`,
		"max_running: 0":                "whole number from 1",
		"lock_ttl: 10ms":                "out of range",
		"cache_ttl: 0":                  "out of range",
		"per_key: {}":                   "sets no limit",
		"per_key: {ordered: true, max_running: 2}":                   "one job of a key at a time",
		"per_key: {ordered: true, overrides: {a: {max_running: 2}}}": "ordered: false",
		"per_key: {ordered: false}":                                  "sets no limit",
		"per_key: {max-running: 1}":                                  `did you mean "max_running"`,
		"per_key: {overrides: {a: {}}}":                              "sets no limit",
		"per_key: {overrides: {a: 5/1s}}":                            "names with values",
		"per_key: {overrides: {'*a*': {}}}":                          "one *",
		"per_key: {overrides: {a: {rate: x}}}":                       "not a rate",
	} {
		_, err := Load(Options{Path: write(t, "queues:\n  first: {command: cat, rate: 1/1m, rate_name: shared}\n  q: {command: cat, "+setting+"}\n")})
		var mistake *Error
		require.ErrorAs(t, err, &mistake, setting)
		assert.Equal(t, 3, mistake.Line, setting)
		assert.ErrorContains(t, err, want)
	}
}
