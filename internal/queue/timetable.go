package queue

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
)

// Timetable is a sorted set of jobs that wait for their time. One goroutine uses it.
type Timetable struct {
	slot    *slot
	set     string
	blocked string // jobs that are Held; the shared timetable has none
	shared  bool
	// trust is how many more polls assume that the set has entries. Asking costs
	// a command, and saves two while the set is empty.
	trust int
}

// Timetable is the queue's own delayed jobs and retries.
func (q *Queue) Timetable() *Timetable {
	return &Timetable{slot: q.slot, set: q.companion("scheduled"), blocked: q.companion("blocked")}
}

// Timetable is scheduled:jobs. What it promotes waits in the store's Outbox.
func (s *Store) Timetable() *Timetable {
	return &Timetable{slot: s.shared, set: s.shared.key, blocked: s.shared.keys[1], shared: true}
}

// Now is the time by the clock that the set is measured against.
func (t *Timetable) Now() time.Time { return t.slot.Now() }

// DueWithin reports whether an entry is due within the horizon. It only reads,
// and fetches no entry.
func (t *Timetable) DueWithin(ctx context.Context, horizon time.Duration) (bool, error) {
	client := t.slot.store.client
	if t.trust == 0 {
		if n, err := client.Exists(ctx, t.set, t.blocked).Result(); err != nil || n == 0 {
			return false, err
		}
		t.trust = 10
		// The instance that holds a job back comes for it. This is for when it has gone.
		if n, err := client.Exists(ctx, t.blocked).Result(); err != nil || n > 0 {
			return n > 0, err
		}
	}
	t.trust--

	until := t.Now().Add(horizon)
	var inSeconds, inMillis *redis.Cmd
	_, err := client.Pipelined(ctx, func(p redis.Pipeliner) error {
		inSeconds = p.Do(ctx, "ZCOUNT", t.set, "-inf", job.AppendTime(nil, until))
		inMillis = p.Do(ctx, "ZCOUNT", t.set, int64(job.MillisFrom), until.UnixMilli())
		return nil
	})
	if err != nil {
		return false, err
	}
	return inSeconds.Val().(int64)+inMillis.Val().(int64) > 0, nil
}

// Promotion is what one call of Promote did.
type Promotion struct {
	Moved int
	// More says that another entry is due within the horizon, after Wait.
	More bool
	Wait time.Duration
}

// Promote moves one batch of due entries.
func (t *Timetable) Promote(ctx context.Context, horizon time.Duration) (Promotion, error) {
	token := ""
	if t.shared {
		token = job.NewRef()
	}
	r, err := t.slot.call(ctx, promoteScript, horizon.Milliseconds(), token)
	if err != nil {
		return Promotion{}, err
	}
	now := t.slot.clock.observe(r.time(0))
	return Promotion{Moved: r.int(1), More: r.int(2) != 0, Wait: max(0, r.time(2).Sub(now))}, nil
}

// Len is how many entries the set holds.
func (t *Timetable) Len(ctx context.Context) (int64, error) {
	return t.slot.store.client.ZCard(ctx, t.set).Result()
}
