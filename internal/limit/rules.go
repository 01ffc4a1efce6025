// Package limit has the rules that limit each key of a queue. The lock and the rate limiter
// are in its subpackages.
package limit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"

	"jobd/internal/limit/ratelimit"
	"jobd/internal/store/script"
)

// KeyRule is the limits of one key. Zero is no limit.
type KeyRule struct {
	MaxRunning int
	Rate       ratelimit.Rate
}

// PerKey is a queue's limits for each key.
type PerKey struct {
	KeyRule
	// Overrides replace the rule for a key, or for the keys that match a pattern with
	// one "*". A key's own override comes first, and then the longest pattern.
	Overrides map[string]KeyRule
}

// HasSlots reports whether any key has a max_running.
func (p *PerKey) HasSlots() bool {
	return p != nil && (p.MaxRunning > 0 ||
		slices.ContainsFunc(slices.Collect(maps.Values(p.Overrides)), func(r KeyRule) bool { return r.MaxRunning > 0 }))
}

func (r KeyRule) fields() map[string]any {
	return map[string]any{"max_running": r.MaxRunning, "limit": r.Rate.Limit, "window": r.Rate.Window.Microseconds()}
}

// Pack writes the rules as rule_for in lanes.lua reads them.
func (p *PerKey) Pack() msgpack.RawMessage {
	if p == nil {
		return nil
	}
	exact, patterns := map[string]any{}, []any{}
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(p.Overrides), longestFirst) {
		rule := p.Overrides[name].fields()
		if prefix, suffix, ok := strings.Cut(name, "*"); ok {
			patterns = append(patterns, map[string]any{"prefix": prefix, "suffix": suffix, "rule": rule})
		} else {
			exact[name] = rule
		}
	}
	return script.Pack(map[string]any{"default": p.fields(), "exact": exact, "patterns": patterns})
}
