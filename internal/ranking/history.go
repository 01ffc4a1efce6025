package ranking

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
)

// MaxWindow is how far back History reaches.
const MaxWindow = day

// ring is a hash with a fixed number of fields, which successive steps of time reuse.
// A field names its step, so that one left from an earlier round is told apart.
type ring struct {
	key         string
	width, size int64 // seconds in a step; steps
}

var rings = [...]ring{{"history:10s", 10, 360}, {"history:5m", 300, 288}}

// step is the counts from a Unix time on, in the order of job.Outcomes.
type step struct {
	start  int64
	counts []int64
}

func (r ring) span() time.Duration      { return time.Duration(r.width*r.size) * time.Second }
func (r ring) field(start int64) string { return strconv.FormatInt(start/r.width%r.size, 10) }

func (r ring) add(steps []step, unix int64, outcome int) []step {
	if n := len(steps); n == 0 || unix < steps[n-1].start || unix >= steps[n-1].start+r.width {
		if int64(n) == r.size {
			steps = slices.Delete(steps, 0, 1)
		}
		steps = append(steps, step{unix - unix%r.width, make([]int64, len(job.Outcomes))})
	}
	steps[len(steps)-1].counts[outcome]++
	return steps
}

type ringArgs struct {
	Name  string     `msgpack:"name"`
	Span  int64      `msgpack:"span_ms"`
	Steps []stepArgs `msgpack:"steps"`
}

type stepArgs struct {
	Field  string                `msgpack:"field"`
	At     int64                 `msgpack:"at"`
	Counts map[job.Outcome]int64 `msgpack:"counts"`
}

func (r ring) args(steps []step) ringArgs {
	a := ringArgs{Name: r.key, Span: r.span().Milliseconds()}
	for _, s := range steps {
		counts := map[job.Outcome]int64{}
		for i, n := range s.counts {
			if n > 0 {
				counts[job.Outcomes[i]] = n
			}
		}
		a.Steps = append(a.Steps, stepArgs{r.field(s.start), s.start, counts})
	}
	return a
}

// Series is a queue's outcomes over time, across the fleet.
type Series struct {
	StepSeconds int64 `json:"step_seconds"`
	// Points has no gaps and begins with the oldest. The last is still filling.
	Points []Point `json:"points"`
}

// Point counts every outcome, zeros included, in the step that begins At. Counts is read-only.
type Point struct {
	At     time.Time             `json:"at"`
	Counts map[job.Outcome]int64 `json:"counts"`
}

// History reads the latest window with one command: in steps of 10 seconds for up to
// an hour, and of 5 minutes for more.
func History(ctx context.Context, q *queue.Queue, window time.Duration) (*Series, error) {
	if window <= 0 || window > MaxWindow {
		return nil, fmt.Errorf("there is no history for a window of %s: use more than 0s and at most 24h", window)
	}
	r := rings[slices.IndexFunc(rings[:], func(r ring) bool { return window <= r.span() })]
	width := time.Duration(r.width) * time.Second
	points := make([]Point, (window+width-1)/width)
	fields := make([]string, len(points))
	latest := q.Now().UTC().Truncate(width)
	for i := range points {
		points[i].At = latest.Add(time.Duration(i+1-len(points)) * width)
		fields[i] = r.field(points[i].At.Unix())
	}
	values, err := readFields(ctx, q, r.key, fields...)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", rankKey(q, r.key), err)
	}
	none := countsOf(nil)
	for i, value := range values {
		points[i].Counts = none
		text, ok := value.(string)
		if !ok {
			continue
		}
		var stored map[string]int64
		if err := json.Unmarshal([]byte(text), &stored); err != nil {
			return nil, fmt.Errorf("read %s: %w", rankKey(q, r.key), err)
		}
		if stored["at"] == points[i].At.Unix() {
			points[i].Counts = countsOf(stored)
		}
	}
	return &Series{r.width, points}, nil
}

func countsOf(stored map[string]int64) map[job.Outcome]int64 {
	counts := make(map[job.Outcome]int64, len(job.Outcomes))
	for _, outcome := range job.Outcomes {
		counts[outcome] = stored[string(outcome)]
	}
	return counts
}
