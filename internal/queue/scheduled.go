package queue

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
	"jobd/internal/store"
)

var promoteScript = loadScript("promote")

// ScheduledSet is a sorted set of jobs that wait for their time. One goroutine at a time uses it.
type ScheduledSet struct {
	group   *store.KeyGroup
	set     string
	blocked string // postponed jobs; the shared set has none
	shared  bool
	// assumeFilled is how many more polls assume that the set has entries. Asking costs
	// a command, and saves two while the set is empty.
	assumeFilled int
	empty        bool
	// cursor is where Retime goes on.
	cursor string
}

// ScheduledSet is the queue's own delayed jobs and retries.
func (q *Queue) ScheduledSet() *ScheduledSet {
	return &ScheduledSet{group: q.KeyGroup, set: q.Companion("scheduled"), blocked: q.Companion("blocked")}
}

// SharedSet is scheduled:jobs. What it promotes waits in SharedOutbox.
func SharedSet(db *store.Store) *ScheduledSet {
	return &ScheduledSet{group: db.Shared(), set: db.Shared().Key(), blocked: db.Shared().ScriptKeys()[1], shared: true}
}

// Now is the time by the clock that the set is measured against.
func (t *ScheduledSet) Now() time.Time { return t.group.Now() }

// Steps counts the steps of that clock.
func (t *ScheduledSet) Steps() int64 { return t.group.Steps() }

// LastStep is the latest of those steps.
func (t *ScheduledSet) LastStep() store.Step { return t.group.LastStep() }

// Shared reports whether this is scheduled:jobs.
func (t *ScheduledSet) Shared() bool { return t.shared }

// Empty reports whether the latest DueWithin found no entry at all.
func (t *ScheduledSet) Empty() bool { return t.empty }

// AllEmpty reports whether the sets, and any other keys, are known to have no entries. One command
// asks for them all, and another reads the clock, so that a brief step is noticed. No command can
// do either for a whole Cluster, where the answer is always no.
func AllEmpty(ctx context.Context, db *store.Store, sets []*ScheduledSet, keys ...string) bool {
	if db.Cluster() {
		return false
	}
	for _, t := range sets {
		keys = append(keys, t.set, t.blocked, t.group.Companion(IndexTimes))
	}
	pipe, sent := db.Client().Pipeline(), time.Now()
	now, found := pipe.Time(ctx), &redis.IntCmd{}
	if len(keys) > 0 {
		found = pipe.Exists(ctx, keys...)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return false
	}
	db.Measure(sent, now.Val())
	return found.Val() == 0
}

// DueWithin reports whether an entry is due within the horizon. It only reads,
// and fetches no entry.
func (t *ScheduledSet) DueWithin(ctx context.Context, horizon time.Duration) (bool, error) {
	client := t.group.Client()
	if t.assumeFilled == 0 {
		n, err := client.Exists(ctx, t.set, t.blocked, t.group.Companion(IndexTimes)).Result()
		if t.empty = err == nil && n == 0; n == 0 {
			return false, err
		}
		t.assumeFilled = 10
		// Promote also has work unless the set exists and no job is blocked. The instance that postponed
		// a job may have gone, and another program may have emptied the set and left its index.
		// EXISTS counts a key each time that it is named, so one command tells these apart.
		if n, err := client.Exists(ctx, t.set, t.blocked, t.blocked).Result(); err != nil || n != 1 {
			return err == nil, err
		}
	}
	t.assumeFilled--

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
	// More says that another entry is due after Wait: a blocked one, or one within the horizon.
	More bool
	Wait time.Duration
}

type promoteArgs struct {
	Horizon    int64  `msgpack:"horizon_ms"`
	Shared     bool   `msgpack:"shared"`
	Token      string `msgpack:"token,omitempty"`
	Source     string `msgpack:"source"`
	AllBlocked bool   `msgpack:"all_blocked"`
}

// Promote moves one batch of due entries.
func (t *ScheduledSet) Promote(ctx context.Context, horizon time.Duration) (Promotion, error) {
	a := promoteArgs{Horizon: horizon.Milliseconds()}
	if t.shared {
		a.Token = job.NewRef()
	}
	return t.promote(ctx, a)
}

func (t *ScheduledSet) promote(ctx context.Context, a promoteArgs) (Promotion, error) {
	var r struct {
		Now   int64 `msgpack:"now_us"`
		Moved int   `msgpack:"moved"`
		Next  int64 `msgpack:"next_ms"`
	}
	a.Shared, a.Source = t.shared, t.group.Store().Source()
	sent := time.Now()
	if _, err := t.group.Run(ctx, promoteScript, a, &r); err != nil {
		return Promotion{}, err
	}
	now := t.group.Measure(sent, time.UnixMicro(r.Now))
	return Promotion{Moved: r.Moved, More: r.Next != 0, Wait: max(0, time.UnixMilli(r.Next).Sub(now))}, nil
}

// Len is how many entries the set holds.
func (t *ScheduledSet) Len(ctx context.Context) (int64, error) {
	return t.group.Client().ZCard(ctx, t.set).Result()
}
