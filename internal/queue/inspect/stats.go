package inspect

import (
	"context"
	"sync"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/store"
)

// Stats is a queue's jobs by state, across the fleet.
type Stats struct {
	Waiting   int `json:"waiting"`
	Scheduled int `json:"scheduled"`
	// Held jobs wait for a per-key limit, a lock or another job's result.
	Held       int  `json:"held"`
	Processing int  `json:"processing"`
	Dead       int  `json:"dead"`
	Paused     bool `json:"paused"`
	// OldestSeconds is how long the next job has been ready to run. For a job
	// without enqueued_at, or in a key's lane, it is a lower bound, from earlier calls on a served queue.
	OldestSeconds float64 `json:"oldest_seconds"`
}

var statsScript = loadScript("stats")

// Count counts the queue's jobs. Its cost does not grow with their number.
func Count(ctx context.Context, q *queue.Queue) (Stats, error) {
	var r struct {
		Now        int64 `msgpack:"now_ms"`
		Waiting    int   `msgpack:"waiting"`
		Scheduled  int   `msgpack:"scheduled"`
		Held       int   `msgpack:"held"`
		Processing int   `msgpack:"processing"`
		Dead       int   `msgpack:"dead"`
		Paused     bool  `msgpack:"paused"`
		Taken      int   `msgpack:"taken"`
		InLanes    int   `msgpack:"in_lanes"`
	}
	entries, err := q.Run(ctx, statsScript, nil, &r)
	if err != nil {
		return Stats{}, err
	}
	now := q.Observe(time.UnixMilli(r.Now))
	s := Stats{Waiting: r.Waiting, Scheduled: r.Scheduled, Held: r.Held, Processing: r.Processing, Dead: r.Dead, Paused: r.Paused}

	// Arrivals are timed by the host, whose measure of elapsed time no step of a clock disturbs.
	// Jobs in lanes have left the list, but have yet to start.
	local := time.Now()
	since := now.Add(store.Remembered[arrivals](q.KeyGroup).observe(local, r.Taken-r.InLanes, r.Waiting+r.InLanes).Sub(local))
	var next []byte
	if len(entries) > 0 {
		next = entries[0]
	}
	if j, _, err := job.Read(next); err == nil && !j.EnqueuedAt.IsZero() && j.DeadLetteredAt.IsZero() {
		j.Anchor(now)
		if r.InLanes == 0 || j.ReadyAt().Before(since) {
			since = j.ReadyAt()
		}
	}
	s.OldestSeconds = max(0, now.Sub(since).Seconds())
	return s, nil
}

// arrivals dates a backlog whose entries carry no time. It remembers how many
// jobs had ever arrived at earlier moments: the next job was already there at
// the first of them whose count exceeds the jobs taken so far.
type arrivals struct {
	mu      sync.Mutex
	samples []sample
}

type sample struct {
	at      time.Time
	arrived int
}

const maxSamples = 512

func (a *arrivals) observe(now time.Time, taken, waiting int) time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	for len(a.samples) > 0 && (a.samples[0].arrived <= taken || waiting == 0) {
		a.samples = a.samples[1:]
	}
	if len(a.samples) == maxSamples {
		for i := range maxSamples / 2 {
			a.samples[i] = a.samples[2*i]
		}
		a.samples = a.samples[:maxSamples/2]
	}
	a.samples = append(a.samples, sample{now, taken + waiting})
	return a.samples[0].at
}
