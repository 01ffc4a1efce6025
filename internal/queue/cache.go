package queue

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"

	"jobd/internal/store"
)

// cacheName escapes its parts, so that they hold no colon and nothing that a pattern would read.
func cacheName(key, value string) string {
	return "cache:" + url.QueryEscape(key) + ":" + url.QueryEscape(value)
}

// DropCache forgets cached results, and voids runs that are computing them. It
// takes one key or every key (nil), and one value or every value (""). It returns how many.
func (q *Queue) DropCache(ctx context.Context, key *string, value string) (int, error) {
	data, err := json.Marshal(struct {
		Key   *string `json:"key,omitempty"`
		Cache string  `json:"cache,omitempty"`
	}{key, value})
	if err != nil {
		return 0, err
	}
	drop := func(keys []string, last bool) (int, error) {
		if last {
			return q.Announce(ctx, keys, Announcement{"cache_dropped", string(data)})
		}
		return q.Announce(ctx, keys)
	}
	if key != nil && value != "" {
		return drop([]string{q.Companion(cacheName(*key, value))}, true)
	}
	parts := []string{store.QuoteGlob(q.Companion("cache")), "*", "*"}
	if key != nil {
		parts[1] = url.QueryEscape(*key)
	}
	if value != "" {
		parts[2] = url.QueryEscape(value)
	}
	node, err := q.Primary(ctx)
	if err != nil {
		return 0, err
	}
	total := 0
	for cursor := uint64(0); ; {
		var keys []string
		if keys, cursor, err = node.Scan(ctx, cursor, strings.Join(parts, ":"), MaxBatch).Result(); err != nil {
			return total, err
		}
		if len(keys) > 0 || cursor == 0 {
			n, err := drop(keys, cursor == 0)
			if total += n; err != nil {
				return total, err
			}
		}
		if cursor == 0 {
			return total, nil
		}
	}
}
