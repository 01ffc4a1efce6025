package cronstore

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/cron"
	"jobd/internal/store"
	"jobd/internal/store/script"
)

const (
	batchSize = 500
	// hideFor is how long a schedule that was taken is left to its instance. It is short enough
	// that a crash costs no schedule a tick. If two instances then offer one tick, its queue takes the first.
	hideFor    = time.Second
	maxHideFor = 30 * time.Second
)

var (
	takeScript   = script.Load("take", sources)
	finishScript = script.Load("finish", sources)
)

// dueAfter is the score in the due set for a schedule's first tick after t. One that ticks
// again within a minute comes a millisecond later, which makes take.lua choose it early.
func dueAfter(s *cron.Schedule, t time.Time) int64 {
	next := s.Next(t)
	switch {
	case next.IsZero():
		return t.AddDate(1, 0, 0).UnixMilli()
	case s.Frequent():
		return next.UnixMilli() + 1
	}
	return next.UnixMilli()
}

// FirstDue is when the first schedule is due, or zero if there is no schedule. It takes one
// command, and on Cluster a second if there are schedules, since nothing else reads that node's clock.
func (t *Table) FirstDue(ctx context.Context) (time.Time, error) {
	first, err := t.Client().ZRangeWithScores(ctx, t.Companion("due"), 0, 0).Result()
	if err != nil || len(first) == 0 {
		return time.Time{}, err
	}
	if t.Store().Cluster() {
		var node *redis.Client
		if node, err = t.Primary(ctx); err != nil {
			return time.Time{}, err
		}
		sent := time.Now()
		now, err := node.Time(ctx).Result()
		if err != nil {
			return time.Time{}, err
		}
		t.Measure(sent, now)
	}
	return time.UnixMilli(int64(first[0].Score)), nil
}

// Batch is what one call of Take did.
type Batch struct {
	Schedules []*Schedule
	// Rewound is how far Redis's clock has stepped back. One call in the fleet reports it.
	Rewound time.Duration
	// Rewinding says that such a step needs further calls, even if nothing is due.
	Rewinding bool
}

// Take returns some of the schedules that are due. The caller deals with their ticks up
// to Taken, in TakenQueue, and then calls Finish.
func (t *Table) Take(ctx context.Context) (Batch, error) {
	var r struct {
		Now       int64 `msgpack:"now_us"`
		Rewound   int64 `msgpack:"rewound_ms"`
		Rewinding bool  `msgpack:"rewinding"`
	}
	sent := time.Now()
	entries, err := t.Run(ctx, takeScript, map[string]any{
		"count": batchSize, "hide_ms": hideFor.Milliseconds(), "max_hide_ms": maxHideFor.Milliseconds(), "step_ms": store.StepThreshold.Milliseconds(),
	}, &r)
	if err != nil {
		return Batch{}, err
	}
	t.Measure(sent, time.UnixMicro(r.Now))
	b, d := Batch{Rewound: time.Duration(r.Rewound) * time.Millisecond, Rewinding: r.Rewinding}, decoder{}
	// The two ends of the due set can meet, and then a schedule is there twice.
	seen := map[string]bool{}
	for parts := range slices.Chunk(entries, 3) {
		if name := string(parts[0]); !seen[name] {
			seen[name] = true
			b.Schedules = append(b.Schedules, d.decode(name, string(parts[1]), parts[2]))
		}
	}
	return b, nil
}

// Finish records that the ticks of these schedules, which one Take returned, are dealt with.
func (t *Table) Finish(ctx context.Context, schedules []*Schedule) error {
	if len(schedules) == 0 {
		return nil
	}
	var a struct {
		Names   []string `msgpack:"names"`
		Since   []int64  `msgpack:"since_ms"`
		Taken   []int64  `msgpack:"taken_ms"`
		Through []int64  `msgpack:"through_ms"`
		Due     []int64  `msgpack:"due_ms"`
	}
	for _, s := range schedules {
		through := s.Taken
		if s.Through.After(through) {
			through = s.Through
		}
		a.Names, a.Since, a.Taken = append(a.Names, s.Name), append(a.Since, s.Since.UnixMilli()), append(a.Taken, s.Taken.UnixMilli())
		a.Through, a.Due = append(a.Through, through.UnixMilli()), append(a.Due, dueAfter(s.Schedule, through))
	}
	_, err := t.Run(ctx, finishScript, a, nil)
	return err
}
