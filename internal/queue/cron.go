package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/cron"
)

var tickScript = loadScript("tick")

// cronTTL is how long the record of a cron entry outlives its last use.
const cronTTL = 400 * 24 * time.Hour

// cronRecord is the companion that tick.lua keeps for an entry.
func cronRecord(name string) string { return "cron:" + name }

// cronSuccess is the companion that holds when an entry's job last succeeded, in milliseconds.
func cronSuccess(name string) string { return cronRecord(name) + ":succeeded" }

// Ticked is what came of a tick. With neither flag, it was already dealt with or is not yet due.
type Ticked struct {
	Enqueued bool
	// Skipped means that the job would have duplicated another.
	Skipped bool
	// Through is the time up to which the fleet has dealt with the entry's ticks.
	Through time.Time
	// Rewound is how far Through was in the future, if Redis's clock has stepped back.
	Rewound time.Duration
	// Now is when Redis took the call.
	Now time.Time
}

type tickArgs struct {
	Record string       `msgpack:"record"`
	Timing string       `msgpack:"timing"`
	TTL    int64        `msgpack:"ttl_ms"`
	Step   int64        `msgpack:"step_ms"`
	Source string       `msgpack:"source"`
	Tick   int64        `msgpack:"tick_ms,omitempty"`
	Item   *enqueueItem `msgpack:"item,omitempty"`
}

// AnnounceCron makes an entry known. Its ticks start from now if it is new, if its timing
// has changed, or if Redis's clock has stepped back behind its last tick.
func (q *Queue) AnnounceCron(ctx context.Context, e *cron.Entry) (Ticked, error) {
	return q.tick(ctx, e, tickArgs{})
}

// Tick enqueues an entry's job for a tick, unless that tick or a later one has been dealt with.
func (q *Queue) Tick(ctx context.Context, e *cron.Entry, tick time.Time) (Ticked, error) {
	now := q.Now()
	item := jobItem(e.Job(tick, now), now)
	return q.tick(ctx, e, tickArgs{Tick: tick.UnixMilli(), Item: &item})
}

func (q *Queue) tick(ctx context.Context, e *cron.Entry, a tickArgs) (Ticked, error) {
	now, sent := q.Now(), time.Now()
	a.Record, a.Timing, a.Source, a.Step = cronRecord(e.Name), e.Timing(), q.store.source, StepThreshold.Milliseconds()
	a.TTL = (cronTTL + max(0, e.Schedule.Next(now).Sub(now))).Milliseconds()
	var r struct {
		Now      int64 `msgpack:"now_us"`
		Through  int64 `msgpack:"through_ms"`
		Rewound  int64 `msgpack:"rewound_ms"`
		Enqueued bool  `msgpack:"enqueued"`
		Skipped  bool  `msgpack:"skipped"`
	}
	if _, err := tickScript.Run(ctx, q.store.client, q.keys, a, &r); err != nil {
		return Ticked{}, err
	}
	return Ticked{
		Enqueued: r.Enqueued, Skipped: r.Skipped, Through: time.UnixMilli(r.Through),
		Rewound: time.Duration(r.Rewound) * time.Millisecond, Now: q.clock.measure(sent, time.UnixMicro(r.Now)),
	}, nil
}

// CronHistory is what Redis remembers of an entry. A zero time means never.
type CronHistory struct {
	// Since is when an instance first had the entry with its present timing.
	Since time.Time
	// LastTick is the last tick that made a job.
	LastTick    time.Time
	LastSuccess time.Time
}

// CronHistory reads the history of an entry whose jobs go to this queue.
func (q *Queue) CronHistory(ctx context.Context, name string) (CronHistory, error) {
	var since, through, last, success int64
	err := q.scanTimes(ctx, cronRecord(name), &since, &through, &last)
	if err == nil {
		err = q.scanTimes(ctx, cronSuccess(name), &success)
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
func (q *Queue) scanTimes(ctx context.Context, part string, into ...any) error {
	text, err := q.store.client.Get(ctx, q.companion(part)).Result()
	if errors.Is(err, redis.Nil) {
		return nil
	}
	if err == nil {
		_, err = fmt.Sscan(text, into...)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", q.companion(part), err)
	}
	return nil
}
