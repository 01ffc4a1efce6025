package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/cron"
	"jobd/internal/job"
)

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
}

// AnnounceCron makes an entry known. If it is new or its timing has changed, its ticks start from now.
func (q *Queue) AnnounceCron(ctx context.Context, e *cron.Entry) (Ticked, error) {
	return q.tick(ctx, e, 0)
}

// Tick enqueues an entry's job for a tick, unless that tick or a later one has been dealt with.
func (q *Queue) Tick(ctx context.Context, e *cron.Entry, tick time.Time) (Ticked, error) {
	now := q.Now()
	j := e.Job(tick, now)
	var score []byte
	if j.NotBefore().After(now) {
		score = job.AppendTime(nil, j.NotBefore())
	}
	return q.tick(ctx, e, append(appendUnique(args{tick.UnixMilli()}, j, now), score, j.Encode(),
		q.store.source, appendEventData(nil, &Settlement{Job: j, Outcome: job.Duplicate}))...)
}

func (q *Queue) tick(ctx context.Context, e *cron.Entry, rest ...any) (Ticked, error) {
	now := q.Now()
	ttl := cronTTL + max(0, e.Schedule.Next(now).Sub(now))
	r, err := q.call(ctx, tickScript, append(args{cronRecord(e.Name), e.Timing(), ttl.Milliseconds()}, rest...)...)
	if err != nil {
		return Ticked{}, err
	}
	q.clock.observe(r.time(1))
	return Ticked{Enqueued: r.text(0) == "enqueued", Skipped: r.text(0) == "skipped", Through: r.time(2)}, nil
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
