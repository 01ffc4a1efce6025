package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTriggers(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []Trigger{{"events:orders", false, "a", false}, {"queue:a:events", true, "b", true}, {"queue:a:events", false, "b", false}}, load(t, `
triggers:
  - channel: events:orders
    queue: a
  - {stream: "{queue:a}:events", queue: b, from: now}
  - {channel: "queue:a:events", queue: b}
`).Triggers)
}

func TestTriggerMistakes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"{stream: s, queue: q}":                                     "expected a list",
		"[{stream: s, queue: q, from: today}]":                      "write now or beginning",
		"[{channel: s, queue: q, from: now}]":                       "a channel keeps no earlier messages",
		"[{stream: s, queue: q}, {stream: s, queue: q, from: now}]": "is the same as",
		"[orders]":                                         "expected names with values",
		"[{queue: q}]":                                     "has no channel or stream",
		"[{stream: s}]":                                    "has no queue",
		"[{stream: '', queue: q}]":                         "has no value",
		"[{steam: s, queue: q}]":                           `did you mean "stream"`,
		"[{stream: s, channel: c, queue: q}]":              "not both",
		"[{stream: s, queue: a b}]":                        "triggers[0].queue",
		"[{stream: 's ', queue: q}]":                       "a space at one end",
		"[{channel: 'events:*', queue: q}]":                "looks like a pattern",
		"[{stream: s, queue: q},\n {stream: s, queue: q}]": ":2: triggers[1]: is the same as the trigger on line 1",
		"[{channel: 'queue:q:events', queue: q}]":          "(q → q)",
		"[{stream: '{queue:q}:events', queue: q}]":         "(q → q)",
		"[{stream: 'queue:a:events', queue: b}, {channel: 'queue:c:events', queue: a}, {stream: 'queue:b:events', queue: c}]": "(b → c → a → b)",
	} {
		_, err := Load(Options{Path: write(t, "triggers: "+text)})
		assert.ErrorContains(t, err, want, text)
	}
}
