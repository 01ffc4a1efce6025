package ranking

import (
	"context"
	_ "embed"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"jobd/internal/job"
	"jobd/internal/queue"
)

const (
	flushEvery   = time.Second
	flushTimeout = time.Second
	// Redis remembers a recorder's latest call for rememberFor. A call is repeated
	// for less than that, so that it cannot count twice.
	repeatFor   = time.Hour
	rememberFor = 2 * repeatFor
)

var (
	//go:embed flush.lua
	flushSource string
	flushScript = redis.NewScript(flushSource)
)

// Recorder sums one instance's outcomes on one queue, and adds them to the fleet's.
type Recorder struct {
	queue *queue.Queue
	log   *zap.Logger
	now   func() time.Time

	mu     sync.Mutex
	days   []*daySums // in the order they were first met
	spare  *daySums
	recent [len(rings)][]step

	// The rest belongs to the goroutine that flushes.
	name     string
	sequence int64
	unsent   [][]any // calls that may or may not have arrived, and so cannot change
	sealedAt time.Time
}

// NewRecorder returns a recorder that sends nothing until it is Run.
func NewRecorder(q *queue.Queue, log *zap.Logger) *Recorder {
	return &Recorder{queue: q, log: log, now: q.Now, name: job.NewRef()}
}

// Recorded counts an outcome, and ranks its attempt if it ran. It never waits for Redis.
func (r *Recorder) Recorded(s *queue.Settlement) {
	now := r.now()
	unix := now.Unix()
	r.mu.Lock()
	defer r.mu.Unlock()
	if outcome := slices.Index(job.Outcomes, s.Outcome); outcome >= 0 {
		for i := range rings {
			r.recent[i] = rings[i].add(r.recent[i], unix, outcome)
		}
	}
	if s.Ran && s.Job != nil {
		r.sumsFor(now).add(s, now)
	}
}

func (r *Recorder) sumsFor(now time.Time) *daySums {
	for _, d := range r.days {
		if since := now.Unix() - d.start.Unix(); since >= 0 && since < int64(day/time.Second) {
			return d
		}
	}
	d := r.spare
	if d == nil {
		d = newDaySums()
	}
	d.start, r.spare = dayOf(now), nil
	if len(r.days) > KeptDays {
		r.days = slices.Delete(r.days, 0, 1)
	}
	r.days = append(r.days, d)
	return d
}

// Run flushes until ctx ends, and once more then.
func (r *Recorder) Run(ctx context.Context) {
	ticker := time.NewTicker(flushEvery)
	defer ticker.Stop()
	var warned time.Time
	for last := false; !last; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			last = true
		}
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		err := r.flush(call)
		cancel()
		switch {
		case err != nil && last:
			r.log.Warn("the latest jobs may be missing from the rankings", zap.Error(err))
		case err != nil && time.Since(warned) > time.Minute:
			warned = time.Now()
			r.log.Warn("cannot update the rankings; will keep trying", zap.Error(err))
		}
	}
}

// flush seals new sums only once the earlier calls are through. While Redis is away
// they therefore keep merging, in bounded memory.
func (r *Recorder) flush(ctx context.Context) error {
	if r.now().Sub(r.sealedAt) > repeatFor {
		r.unsent = nil
	}
	if err := r.send(ctx); err != nil {
		return err
	}
	r.seal()
	return r.send(ctx)
}

func (r *Recorder) send(ctx context.Context) error {
	for len(r.unsent) > 0 {
		if err := r.queue.RunRank(ctx, flushScript, r.unsent[0]...).Err(); err != nil {
			return err
		}
		r.unsent = slices.Delete(r.unsent, 0, 1)
	}
	return nil
}

// seal turns the sums into calls: one for each day, with the outcomes in the first.
func (r *Recorder) seal() {
	r.mu.Lock()
	days, recent := r.days, r.recent
	r.days, r.recent = nil, [len(rings)][]step{}
	r.mu.Unlock()

	r.sealedAt = r.now()
	for len(days) > 0 || len(recent[0]) > 0 {
		r.sequence++
		a := []any{r.name, r.sequence, rememberFor.Milliseconds(), len(rings)}
		for i := range rings {
			a, recent[i] = rings[i].appendTo(a, recent[i]), nil
		}
		if len(days) > 0 {
			a = days[0].appendTo(a)
			days[0].reset()
			r.mu.Lock()
			r.spare, days = days[0], days[1:]
			r.mu.Unlock()
		}
		r.unsent = append(r.unsent, a)
	}
}
