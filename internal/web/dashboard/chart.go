package dashboard

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/ranking"
)

// A chart is drawn in a box that is 10 wide for each bar and 100 high, and stretched to fit.
const bars = 60

var windows = map[string]time.Duration{"10m": 10 * time.Minute, "1h": time.Hour, "24h": 24 * time.Hour}

// activity is the outcomes of one or more queues in each step of a window.
type activity struct {
	Window string
	start  time.Time
	step   time.Duration

	succeeded, failed, dead []int
}

func newActivity(r *http.Request, now time.Time) *activity {
	a := &activity{Window: r.FormValue("window")}
	if windows[a.Window] == 0 {
		a.Window = "1h"
	}
	// A step holds a whole number of History's, or bars would alternate in height.
	if a.step = windows[a.Window] / bars; a.step > 5*time.Minute {
		a.step = 20 * time.Minute
	}
	n := int(windows[a.Window] / a.step)
	a.start = now.Truncate(a.step).Add(-time.Duration(n-1) * a.step)
	a.succeeded, a.failed, a.dead = make([]int, n), make([]int, n), make([]int, n)
	return a
}

// read adds a queue's history.
func (a *activity) read(ctx context.Context, q *queue.Queue) error {
	series, err := ranking.History(ctx, q, windows[a.Window])
	if err != nil {
		return err
	}
	for _, p := range series.Points {
		if i := int(p.At.Sub(a.start) / a.step); !p.At.Before(a.start) && i < len(a.dead) {
			a.succeeded[i] += int(p.Counts[job.Succeeded])
			a.failed[i] += int(p.Counts[job.Failed] + p.Counts[job.Recovered])
			a.dead[i] += int(p.Counts[job.Dead])
		}
	}
	return nil
}

// add adds the counts of another activity that has the same steps.
func (a *activity) add(other *activity) {
	for i := range a.dead {
		a.succeeded[i] += other.succeeded[i]
		a.failed[i] += other.failed[i]
		a.dead[i] += other.dead[i]
	}
}

type chart struct {
	Title, Window, Step string
	Top, Width          int
	Layers              []layer
	Bars                []bar
}

type layer struct {
	Name, Path string
	Total      int
	values     []int
}

// bar is the column that shows a step's figures when it is pointed at.
type bar struct {
	X     int
	Label string
}

// Charts draws throughput and failures apart, so that a few failures show beside many successes.
func (a *activity) Charts() []chart {
	return []chart{
		a.draw("Throughput", layer{Name: "succeeded", values: a.succeeded}),
		a.draw("Failures", layer{Name: "dead", values: a.dead}, layer{Name: "failed", values: a.failed}),
	}
}

func (a *activity) draw(title string, layers ...layer) chart {
	c := chart{Title: title, Window: a.Window, Step: span(a.step.Seconds()), Width: 10 * len(a.dead), Layers: layers}
	stack := make([]int, len(a.dead))
	for i := range stack {
		label := a.start.Add(time.Duration(i) * a.step).UTC().Format("15:04:05 UTC")
		for _, l := range layers {
			stack[i] += l.values[i]
			label += ", " + count(l.values[i], "job") + " " + l.Name
		}
		c.Bars = append(c.Bars, bar{10 * i, label})
	}
	c.Top = roundUp(slices.Max(stack))
	used := make([]float64, len(stack))
	for n, l := range layers {
		var path strings.Builder
		for i, v := range l.values {
			if v > 0 {
				height := max(1, 100*float64(v)/float64(c.Top))
				fmt.Fprintf(&path, "M%d %.1fv-%.1fh7v%.1fz", 10*i+1, 100-used[i], height, height)
				used[i] += height
				layers[n].Total += v
			}
		}
		layers[n].Path = path.String()
	}
	return c
}

// roundUp finds a round top for an axis, whose half is whole too.
func roundUp(n int) int {
	unit := max(2, 2*int(math.Pow10(int(math.Log10(float64(max(n, 1))/2)))))
	return max(1, (n+unit-1)/unit) * unit
}

// Sparks draws successes and failures on one scale, in a box of 100 by 24. The step that is still filling is left out.
func (a *activity) Sparks() []layer {
	n := len(a.dead) - 1
	bad := make([]int, n)
	for i := range bad {
		bad[i] = a.failed[i] + a.dead[i]
	}
	layers := []layer{{Name: "succeeded", values: a.succeeded[:n]}}
	top := float64(max(1, slices.Max(a.succeeded[:n]), slices.Max(bad)))
	if float64(slices.Max(bad)) >= top/20 { // fewer would only paint the baseline red
		layers = append(layers, layer{Name: "dead", values: bad})
	}
	for k, l := range layers {
		points := make([]string, n)
		for i, v := range l.values {
			points[i] = fmt.Sprintf("%.1f %.1f", 100*float64(i)/float64(n-1), 23-22*float64(v)/top)
		}
		layers[k].Path = "M" + strings.Join(points, "L")
	}
	return layers
}
