package inspect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/queue"
)

// CronHistory is what Redis remembers of an entry. A zero time means never.
type CronHistory struct {
	// Since is when an instance first had the entry with its present timing.
	Since time.Time
	// LastTick is the last tick that made a job.
	LastTick    time.Time
	LastSuccess time.Time
}

// ReadCronHistory reads the history of an entry whose jobs go to this queue.
func ReadCronHistory(ctx context.Context, q *queue.Queue, name string) (CronHistory, error) {
	var since, through, last, success int64
	err := scanTimes(ctx, q, queue.CronRecord(name), &since, &through, &last)
	if err == nil {
		err = scanTimes(ctx, q, queue.CronSuccess(name), &success)
	}
	at := func(ms int64) time.Time {
		if ms == 0 {
			return time.Time{}
		}
		return time.UnixMilli(ms).UTC()
	}
	return CronHistory{Since: at(since), LastTick: at(last), LastSuccess: at(success)}, err
}

// scanTimes reads the numbers at the start of a companion, if it exists.
func scanTimes(ctx context.Context, q *queue.Queue, part string, into ...any) error {
	text, err := q.Client().Get(ctx, q.Companion(part)).Result()
	if errors.Is(err, redis.Nil) {
		return nil
	}
	if err == nil {
		_, err = fmt.Sscan(text, into...)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", q.Companion(part), err)
	}
	return nil
}
