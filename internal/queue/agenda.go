package queue

import (
	"context"
	"time"

	"jobd/internal/store"
)

var resumeScript = loadScript("resume")

// Agenda is what a queue's workflows have left to do.
type Agenda struct {
	// Work says that there are messages to relay, members to launch, signals to deliver or chores.
	Work bool
	// Next is when the next suspended job is due. It is zero if none has a time.
	Next time.Time
}

// AgendaKeys lists the keys of which none exists while the queue's Agenda is empty. The timers come last.
func (q *Queue) AgendaKeys() []string {
	keys := []string{"outbox", "outbox:new", "launching", "signals", "chores", "suspended:timers"}
	for i, name := range keys {
		keys[i] = q.Companion(name)
	}
	return keys
}

// ReadAgenda takes two plain reads, however many jobs are suspended. With likelyEmpty, it starts with one that may be enough.
func (q *Queue) ReadAgenda(ctx context.Context, likelyEmpty bool) (a Agenda, err error) {
	keys := q.AgendaKeys()
	if likelyEmpty {
		if n, err := q.Client().Exists(ctx, keys...).Result(); err != nil || n == 0 {
			return a, err
		}
	}
	pipe, last := q.Client().Pipeline(), len(keys)-1
	work, timers := pipe.Exists(ctx, keys[:last]...), pipe.ZRangeWithScores(ctx, keys[last], 0, 0)
	if _, err := pipe.Exec(ctx); err != nil {
		return a, err
	}
	if a.Work = work.Val() > 0; len(timers.Val()) > 0 {
		a.Next = time.UnixMilli(int64(timers.Val()[0].Score))
	}
	return a, nil
}

// Resume resumes one batch of the suspended jobs that are due, and delivers signals that are left over.
// It reports whether there is anything more to resume, and after how long.
func (q *Queue) Resume(ctx context.Context) (more bool, wait time.Duration, err error) {
	return resume(ctx, q.KeyGroup, nil)
}

func resume(ctx context.Context, group *store.KeyGroup, args map[string]any) (more bool, wait time.Duration, err error) {
	var r struct {
		Now  int64 `msgpack:"now_us"`
		More bool  `msgpack:"more"`
		Next int64 `msgpack:"next_ms"`
	}
	sent := time.Now()
	if _, err := group.Run(ctx, resumeScript, args, &r); err != nil {
		return false, 0, err
	}
	if now := group.Measure(sent, time.UnixMicro(r.Now)); !r.More {
		wait = max(0, time.UnixMilli(r.Next).Sub(now))
	}
	return r.More || r.Next != 0, wait, nil
}

// retimeWaits has the waits that began in what is now the future begin again at the present time.
func (t *ScheduledSet) retimeWaits(ctx context.Context) error {
	for {
		more, wait, err := resume(ctx, t.group, map[string]any{"retime_after_ms": t.Now().Add(store.StepThreshold).UnixMilli()})
		if err != nil || !more || wait > 0 {
			return err
		}
	}
}
