package queue

import (
	"slices"

	"github.com/vmihailenco/msgpack/v5"
)

// arriveArgs is what arrive.lua takes.
type arriveArgs struct {
	Source             string             `msgpack:"source"`
	Rules              msgpack.RawMessage `msgpack:"rules,omitempty"`
	Page               page               `msgpack:"page"`
	Count              int                `msgpack:"count"`
	Rewrites           bool               `msgpack:"rewrites,omitempty"`
	Digest             string             `msgpack:"digest"`
	Jobs               map[string][]any   `msgpack:"jobs"`
	ConditionalEffects `msgpack:",inline"`
}

// setJobs lays moves out as a list for each field, which spares Redis a table for each job.
// They are about the page's entries with these numbers.
func (a *arriveArgs) setJobs(moves []arrival, numbers []int) {
	a.Count, a.Jobs = len(moves), map[string][]any{
		"number":   {},
		"later":    column(moves, func(m *arrival) *laterJob { return m.Later }),
		"drop":     column(moves, func(m *arrival) bool { return m.Drop }),
		"key":      column(moves, func(m *arrival) string { return m.Key }),
		"priority": column(moves, func(m *arrival) int { return m.Priority }),
		"holder":   column(moves, func(m *arrival) *releaseKey { return m.Holder }),
		"resumed":  column(moves, func(m *arrival) bool { return m.Resumed }),
		"suspends": column(moves, func(m *arrival) bool { return m.Suspends }),
		"unique":   column(moves, func(m *arrival) *uniqueValue { return m.Unique }),
		"event":    column(moves, func(m *arrival) string { return m.Event }),
		"debounce": column(moves, func(m *arrival) *debounce { return m.Debounce }),
	}
	if len(numbers) > 0 && numbers[len(numbers)-1] != len(numbers) {
		a.Jobs["number"] = column(numbers, func(n *int) int { return *n })
	}
}

// newEntries has the new bytes of each job, unless none has any.
func newEntries(moves []arrival) []string {
	if !slices.ContainsFunc(moves, func(m arrival) bool { return m.Entry != "" }) {
		return nil
	}
	entries := make([]string, len(moves))
	for i := range moves {
		entries[i] = moves[i].Entry
	}
	return entries
}

// column has one field of each row, with nil for a zero value. It ends with the last that is not.
func column[R any, T comparable](rows []R, field func(*R) T) []any {
	var zero T
	values := []any{}
	for i := range rows {
		if value := field(&rows[i]); value != zero {
			values = append(append(values, make([]any, i-len(values))...), value)
		}
	}
	return values
}
