package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"jobd/internal/events"
	"jobd/internal/job"
)

const (
	maxTriggers   = 1000
	maxSourceName = 200
)

// Trigger makes a job of each message on a channel, or of each entry in a stream.
type Trigger struct {
	// Source has no prefix. A queue's events are spelled queue:Q:events on every topology.
	Source string
	Stream bool
	Queue  string
	// FromNow has a new trigger skip what its stream already holds.
	FromNow bool
}

// Kind is "stream" or "channel".
func (t Trigger) Kind() string {
	if t.Stream {
		return "stream"
	}
	return "channel"
}

var triggerSettings = section[Trigger]{
	"channel": {read: func(t *Trigger, v value) error { return readSource(t, v, false) }},
	"stream":  {read: func(t *Trigger, v value) error { return readSource(t, v, true) }},
	"queue":   {read: readTriggerQueue},
	"from":    {read: readTriggerFrom},
}

func readTriggers(c *Config, v value) error {
	switch {
	case v.node.Tag == nullTag:
		return nil
	case v.node.Kind != yaml.SequenceNode:
		return v.fail("expected a list", `write each on a line such as "- {stream: orders, queue: emails}"`)
	case len(v.node.Content) > maxTriggers:
		return v.fail(fmt.Sprintf("has more than %d triggers", maxTriggers), "share them among several files")
	}
	lines, feeds := map[Trigger]int{}, map[string][]string{}
	for i, node := range v.node.Content {
		item, err := v.child(node)
		if err != nil {
			return err
		}
		item.path = fmt.Sprintf("%s[%d]", v.path, i)
		var t Trigger
		if _, err := triggerSettings.read(&t, item); err != nil {
			return err
		}
		same := Trigger{Source: t.Source, Stream: t.Stream, Queue: t.Queue}
		switch line, repeated := lines[same]; {
		case t.Source == "":
			return item.fail("has no channel or stream", "add one, such as stream: orders")
		case t.Queue == "":
			return item.fail("has no queue", "add the one that its jobs go to, such as queue: default")
		case t.FromNow && !t.Stream:
			return item.fail("has from, and a channel keeps no earlier messages", "remove from")
		case repeated:
			return item.fail(fmt.Sprintf("is the same as the trigger on line %d", line), "keep one of the two")
		}
		if from, ok := events.QueueOf(t.Source); ok {
			if loop := route(feeds, t.Queue, from, map[string]bool{}); loop != nil {
				problem := fmt.Sprintf("makes the queue %s trigger itself without end (%s → %s)", from, from, strings.Join(loop, " → "))
				return item.reject(t.Source, problem, "send these events to another queue")
			}
			feeds[from] = append(feeds[from], t.Queue)
		}
		lines[same], c.Triggers = item.line, append(c.Triggers, t)
	}
	return nil
}

// route lists the queues through which one's events lead to jobs in another, both included, or is nil.
func route(feeds map[string][]string, from, to string, visited map[string]bool) []string {
	if from == to {
		return []string{to}
	}
	if visited[from] {
		return nil
	}
	visited[from] = true
	for _, next := range feeds[from] {
		if rest := route(feeds, next, to, visited); rest != nil {
			return slices.Insert(rest, 0, from)
		}
	}
	return nil
}

func readSource(t *Trigger, v value, stream bool) error {
	if t.Source != "" {
		return v.fail("a trigger takes a channel or a stream, not both", "write two triggers")
	}
	name, err := v.text()
	switch {
	case err != nil:
		return err
	case name == "" || len(name) > maxSourceName:
		return v.reject(name, "is too long", fmt.Sprintf("give a name of 1 to %d bytes", maxSourceName))
	case name != strings.TrimSpace(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return v.reject(name, "has an invisible character, or a space at one end", "remove it")
	case strings.Contains(name, "*"):
		return v.reject(name, "looks like a pattern, and a trigger takes one exact name", "write a trigger for each name")
	}
	if of, ok := events.QueueOf(name); ok {
		name = "queue:" + of + ":events"
	}
	t.Source, t.Stream = name, stream
	return nil
}

func readTriggerQueue(t *Trigger, v value) (err error) {
	if t.Queue, err = v.text(); err != nil {
		return err
	}
	if err := job.CheckQueueName(t.Queue); err != nil {
		return v.fail(err.Error(), "")
	}
	return nil
}

func readTriggerFrom(t *Trigger, v value) error {
	from, err := v.text()
	if err == nil && from != "now" && from != "beginning" {
		return v.reject(from, "is not a place to start from", "write now or beginning")
	}
	t.FromNow = from == "now"
	return err
}
