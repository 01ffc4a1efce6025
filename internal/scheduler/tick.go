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

// offer is one entry's part of a call of tick.lua.
type offer struct {
	Record string             `msgpack:"record"`
	Timing string             `msgpack:"timing"`
	TTL    int64              `msgpack:"ttl_ms"`
	Tick   int64              `msgpack:"tick_ms,omitempty"`
	Item   *queue.EnqueueItem `msgpack:"item,omitempty"`
	Taken  int64              `msgpack:"taken_ms,omitempty"`
}

// newOffer offers an entry's job for a tick. With a zero tick, it announces the entry.
func newOffer(e *cron.Entry, tick, now time.Time) offer {
	ttl := queue.CronTTL + max(0, e.Schedule.Next(now).Sub(now))
	o := offer{Record: queue.CronRecord(e.Name), Timing: e.Timing(), TTL: ttl.Milliseconds()}
	if !tick.IsZero() {
		item := queue.JobItem(e.Job(tick, now), now)
		o.Tick, o.Item = tick.UnixMilli(), &item
	}
	return o
}

type tickReply struct {
	Now     int64 `msgpack:"now_us"`
	Results []struct {
		Through  int64 `msgpack:"through_ms"`
		Rewound  int64 `msgpack:"rewound_ms"`
		Enqueued bool  `msgpack:"enqueued"`
		Skipped  bool  `msgpack:"skipped"`
	} `msgpack:"results"`
}

// tickCall is the call that makes offers to a queue.
func tickCall(q *queue.Queue, reply *tickReply, offers ...offer) *script.Call {
	args := map[string]any{"step_ms": store.StepThreshold.Milliseconds(), "source": q.Store().Source(), "offers": offers}
	return &script.Call{Script: tickScript, Keys: q.ScriptKeys(), Args: args, Result: reply}
}

// AnnounceCron makes an entry known. Its ticks start from now if it is new, if its timing
// has changed, or if Redis's clock has stepped back behind its last tick.
func AnnounceCron(ctx context.Context, q *queue.Queue, e *cron.Entry) (Ticked, error) {
	return Tick(ctx, q, e, time.Time{})
}

// Tick enqueues an entry's job for a tick, unless that tick or a later one has been dealt with.
func Tick(ctx context.Context, q *queue.Queue, e *cron.Entry, tick time.Time) (Ticked, error) {
	var reply tickReply
	call, sent := tickCall(q, &reply, newOffer(e, tick, q.Now())), time.Now()
	if script.Run(ctx, q.Client(), call); call.Err != nil {
		return Ticked{}, call.Err
	}
	r := reply.Results[0]
	return Ticked{
		Enqueued: r.Enqueued, Skipped: r.Skipped, Through: time.UnixMilli(r.Through),
		Rewound: time.Duration(r.Rewound) * time.Millisecond, Now: q.Measure(sent, time.UnixMicro(reply.Now)),
	}, nil
}

// resumeFrom is the time after which an entry is owed ticks. That is through, unless the clock
// stepped back from furthest and has been put forward again: the ticks from before must not run twice.
func resumeFrom(through, furthest, now time.Time, putForward bool) time.Time {
	if putForward && furthest.After(through) && !furthest.After(now) {
		return furthest
	}
	return through
}
