package cronstore

import (
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"

	"jobd/internal/queue"
)

// Len is how many schedules there are.
func (t *Table) Len(ctx context.Context) (int, error) {
	n, err := t.Client().HLen(ctx, t.Key()).Result()
	return int(n), err
}

// Get returns a schedule with its job, or nil if there is none of that name.
func (t *Table) Get(ctx context.Context, name string) (*Schedule, error) {
	pipe := t.Client().Pipeline()
	record, template := pipe.HGet(ctx, t.Key(), name), pipe.HGet(ctx, t.Companion("jobs"), name)
	_, _ = pipe.Exec(ctx) // Each command has its own error.
	for _, err := range []error{record.Err(), template.Err()} {
		if err != nil && !errors.Is(err, redis.Nil) {
			return nil, err
		}
	}
	if errors.Is(record.Err(), redis.Nil) {
		return nil, nil
	}
	return decoder{}.decode(name, record.Val(), []byte(template.Val())), nil
}

// Read returns those of the named schedules that exist, without their jobs.
func (t *Table) Read(ctx context.Context, names []string) (found []*Schedule, _ error) {
	if len(names) == 0 {
		return nil, nil
	}
	records, err := t.Client().HMGet(ctx, t.Key(), names...).Result()
	d := decoder{}
	for i, record := range records {
		if text, ok := record.(string); ok {
			found = append(found, d.decode(names[i], text, nil))
		}
	}
	return found, err
}

// Matches reports whether a name holds the text of a search, in any case.
func Matches(name, search string) bool {
	return strings.Contains(strings.ToLower(name), strings.ToLower(search))
}

// Names returns, in order, up to limit names that come after a name and match a search.
func (t *Table) Names(ctx context.Context, after, search string, limit int) (found []string, _ error) {
	count := queue.MaxBatch
	if search == "" {
		count = min(count, limit)
	}
	for len(found) < limit {
		page, err := t.Client().ZRangeArgs(ctx, redis.ZRangeArgs{Key: t.Companion("names"), Start: "(" + after, Stop: "+", ByLex: true, Count: int64(count)}).Result()
		if err != nil {
			return nil, err
		}
		for _, after = range page {
			if len(found) < limit && Matches(after, search) {
				found = append(found, after)
			}
		}
		if len(page) < count {
			break
		}
	}
	return found, nil
}
