package ranking

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/store/script"
)

const (
	flushEvery   = time.Second
	flushTimeout = time.Second
	// Redis remembers a recorder's latest call for rememberFor. A call is repeated
	// for less than that, so that it cannot count twice.
	repeatFor   = time.Hour
	rememberFor = 2 * repeatFor
)

var flushScript = script.Load("flush", sources)

// flushArgs is what flush.lua takes.
type flushArgs struct {
	Recorder string     `msgpack:"recorder"`
	Number   int64      `msgpack:"number"`
	Remember int64      `msgpack:"remember_ms"`
	Rings    []ringArgs `msgpack:"rings,omitempty"`
	Day      *dayArgs   `msgpack:"day,omitempty"`
}

// Recorder sums one instance's outcomes on one queue, and adds them to the fleet's.
type Recorder struct {
	queue *queue.Queue
	log   *zap.Logger
	now   func() time.Time
	every time.Duration

	mu     sync.Mutex
	days   []*daySums // in the order they were first met
	spare  *daySums
	recent [len(rings)][]step
	// timer is set from an outcome until all sums are sent. An idle recorder has no goroutine and no timer.
	timer  *time.Timer
	closed bool

	// flushing guards the rest.
	flushing sync.Mutex
	name     string
	sequence int64
	unsent   []flushArgs // calls that may or may not have arrived, and so cannot change
	sealedAt time.Time
	warned   time.Time
}

// NewRecorder returns a recorder that sends its sums a second after the first of them.
func NewRecorder(q *queue.Queue, log *zap.Logger) *Recorder {
	return &Recorder{queue: q, log: log, now: q.Now, every: flushEvery, name: job.NewRef()}
}

// Recorded counts an outcome, and ranks its attempt if it ran. It never waits for Redis.
func (r *Recorder) Recorded(s *queue.Report) {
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
	if r.timer == nil && !r.closed {
		r.timer = time.AfterFunc(r.every, r.flushOnTime)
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

func (r *Recorder) flushOnTime() {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	err := r.flush(ctx)
	if err != nil && time.Since(r.warned) > time.Minute {
		r.warned = time.Now()
		r.log.Warn("cannot update the rankings; will keep trying", zap.Error(err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.closed && (err != nil || len(r.days)+len(r.recent[0]) > 0) {
		r.timer.Reset(r.every)
	} else {
		r.timer = nil
	}
}

// Close sends what is left.
func (r *Recorder) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	r.mu.Lock()
	if r.closed = true; r.timer != nil {
		r.timer.Stop()
	}
	r.mu.Unlock()
	r.flushing.Lock()
	defer r.flushing.Unlock()
	if err := r.flush(ctx); err != nil {
		r.log.Warn("the latest jobs may be missing from the rankings", zap.Error(err))
	}
}

// flush seals new sums only once the earlier calls are through. While Redis is away
// they therefore keep merging, in bounded memory.
func (r *Recorder) flush(ctx context.Context) error {
	if time.Since(r.sealedAt) > repeatFor {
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
		if err := runScript(ctx, r.queue, flushScript, r.unsent[0], nil); err != nil {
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

	r.sealedAt = time.Now()
	for len(days) > 0 || len(recent[0]) > 0 {
		r.sequence++
		a := flushArgs{Recorder: r.name, Number: r.sequence, Remember: rememberFor.Milliseconds()}
		for i := range rings {
			if len(recent[i]) > 0 {
				a.Rings, recent[i] = append(a.Rings, rings[i].args(recent[i])), nil
			}
		}
		if len(days) > 0 {
			a.Day = days[0].args()
			days[0].reset()
			r.mu.Lock()
			r.spare, days = days[0], days[1:]
			r.mu.Unlock()
		}
		r.unsent = append(r.unsent, a)
	}
}
