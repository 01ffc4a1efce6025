package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	cronHead  = "cron:\n  n:\n    queue: q\n"
	cronDaily = cronHead + "    schedule: '@daily'\n"
)

func TestCronTemplateKeepsItsValues(t *testing.T) {
	t.Parallel()
	text := cronDaily + `    job: {payload: {z: 123456789012345678901234567890, a: [1.10, "7", True, ~, no, 2027-01-01, {}, []], v: "${V}"}}`
	assert.Equal(t, `{"z":123456789012345678901234567890,"a":[1.10,"7",true,null,"no","2027-01-01",{},[]],"v":"a\"b"}`, //nolint:testifylint // the bytes matter
		string(load(t, text, `V=a"b`).Cron[0].Template.Payload))

	c, err := Load(Options{Path: write(t, text), SkipHandlers: true})
	require.NoError(t, err)
	require.ErrorContains(t, c.Cron[0].TemplateErr, "V is not set")
}

func TestCronMistakes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		cronHead:                                                         ":2: cron.n: has no schedule",
		"cron: {n: {schedule: '@daily'}}":                                "has no queue",
		"cron: {'a:b': {}}":                                              "is not a cron entry's name",
		"cron: {n: {queue: a b}}":                                        "cron.n.queue",
		cronHead + "    schedule: 0 0 30 2 *":                            `:4: cron.n.schedule: "0 0 30 2 *" never fires`,
		cronHead + "    schedule: ', 0 * * *'":                           "never fires",
		cronHead + "    schedule: 0 0 0 * * *":                           "is not a schedule",
		cronHead + "    schedule: 61 * * * *":                            "is not a schedule",
		cronHead + "    schedule: '@reboot'":                             "is not a schedule",
		cronHead + "    schedule: '@every 10ms'":                         "whole seconds",
		cronHead + "    schedule: */5 * * * *":                           "put it in quotes",
		cronHead + "    schedule: @daily":                                "put it in quotes",
		cronHead + "    schedule: TZ=UTC 0 0 * * *":                      "timezone setting",
		cronHead + "    schedule: '@every 1d'\n    timezone: Asia/Tokyo": "follows no time zone",
		cronDaily + "    timezone: Madrid":                               `:5: cron.n.timezone: "Madrid" is not a time zone`,
		cronDaily + "    timezone: Local":                                "is not a time zone",
		cronDaily + "    overlap: no":                                    "is not skip or allow",
		cronDaily + "    overlap: allow\n    job: {unique: u}":           "forbids an overlap",
		cronDaily + "    job:\n      type: t\n      to: ada":             `:7: cron.n.job.to: unknown field "to"`,
		cronDaily + "    job: {run_at: 5}":                               "use delay",
		cronDaily + "    job: {delay: 2h, expires_in: 1h}":               "expires before",
		cronDaily + "    job: {payload: 010}":                            "could be a number or text",
		cronDaily + "    job: {payload: &a [*a]}":                        "nested more than",
	} {
		_, err := Load(Options{Path: write(t, text)})
		assert.ErrorContains(t, err, want, text)
	}
}
