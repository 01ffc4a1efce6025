package scheduler

import (
	"context"
	"embed"
	"time"

	"jobd/internal/cron"
	"jobd/internal/queue"
	"jobd/internal/store"
	"jobd/internal/store/script"
)

//go:embed lua
var sources embed.FS

var tickScript = script.Load("tick", sources, queue.Lua)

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
	Record string             `msgpack:"record"`
	Timing string             `msgpack:"timing"`
	TTL    int64              `msgpack:"ttl_ms"`
	Step   int64              `msgpack:"step_ms"`
	Source string             `msgpack:"source"`
	Tick   int64              `msgpack:"tick_ms,omitempty"`
	Item   *queue.EnqueueItem `msgpack:"item,omitempty"`
}

// AnnounceCron makes an entry known. Its ticks start from now if it is new, if its timing
// has changed, or if Redis's clock has stepped back behind its last tick.
func AnnounceCron(ctx context.Context, q *queue.Queue, e *cron.Entry) (Ticked, error) {
	return runTick(ctx, q, e, tickArgs{})
}

// Tick enqueues an entry's job for a tick, unless that tick or a later one has been dealt with.
func Tick(ctx context.Context, q *queue.Queue, e *cron.Entry, tick time.Time) (Ticked, error) {
	now := q.Now()
	item := queue.JobItem(e.Job(tick, now), now)
	return runTick(ctx, q, e, tickArgs{Tick: tick.UnixMilli(), Item: &item})
}

func runTick(ctx context.Context, q *queue.Queue, e *cron.Entry, a tickArgs) (Ticked, error) {
	now, sent := q.Now(), time.Now()
	a.Record, a.Timing, a.Source, a.Step = queue.CronRecord(e.Name), e.Timing(), q.Store().Source(), store.StepThreshold.Milliseconds()
	a.TTL = (queue.CronTTL + max(0, e.Schedule.Next(now).Sub(now))).Milliseconds()
	var r struct {
		Now      int64 `msgpack:"now_us"`
		Through  int64 `msgpack:"through_ms"`
		Rewound  int64 `msgpack:"rewound_ms"`
		Enqueued bool  `msgpack:"enqueued"`
		Skipped  bool  `msgpack:"skipped"`
	}
	if _, err := q.Run(ctx, tickScript, a, &r); err != nil {
		return Ticked{}, err
	}
	return Ticked{
		Enqueued: r.Enqueued, Skipped: r.Skipped, Through: time.UnixMilli(r.Through),
		Rewound: time.Duration(r.Rewound) * time.Millisecond, Now: q.Measure(sent, time.UnixMicro(r.Now)),
	}, nil
}
