package dashboard

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"jobd/internal/admin"
	"jobd/internal/doctor"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
)

type overviewView struct {
	*admin.Overview
	Total inspect.Stats
	// Delayed and Retries are the scheduled jobs, which Total leaves out.
	Delayed, Retries tally
	HeldBack         []admin.Status
	Rows             []queueRow
	Activity         *activity
	Problems         []doctor.Finding
	Passed           []doctor.Finding
	FailingCron      []admin.CronStatus
}

type queueRow struct {
	admin.Status
	Activity         *activity
	Delayed, Retries tally
}

// holdLabels has the words of a badge where the reason's own would say too little.
var holdLabels = map[string]string{
	admin.ReasonRate: "rate limited", admin.ReasonMaxRunning: "at its limit", admin.ReasonHold: "on hold", admin.ReasonHeld: "holding",
	admin.ReasonBreaker: "breaker open", admin.ReasonRedisError: "Redis error",
}

func holdLabel(h admin.Hold) string {
	return cmp.Or(holdLabels[h.Reason], strings.ReplaceAll(h.Reason, "_", " "))
}

func (d *dashboard) overview(r *http.Request) (*view, error) {
	o, err := d.readOverview(r)
	if err != nil {
		return nil, err
	}
	now := d.Fleet.Store.Now()
	v := overviewView{Overview: o, HeldBack: admin.HeldBack(o.Queues), Activity: newActivity(r, now)}
	for _, s := range o.Queues {
		v.Rows = append(v.Rows, queueRow{Status: s, Activity: newActivity(r, now)})
	}
	err = d.Fleet.Store.Each(r.Context(), len(v.Rows), store.Small, func(ctx context.Context, i int) (err error) {
		row := &v.Rows[i]
		q := queue.New(d.Fleet.Store, row.Name)
		if row.Delayed, row.Retries, err = countScheduled(ctx, q, row.Stats); err != nil {
			return err
		}
		return row.Activity.read(ctx, q)
	})
	if err != nil {
		return nil, err
	}
	for _, row := range v.Rows {
		s := row.Stats
		v.Activity.add(row.Activity)
		v.Delayed.add(row.Delayed)
		v.Retries.add(row.Retries)
		v.Total.Waiting += s.Waiting
		v.Total.Processing += s.Processing
		v.Total.Suspended += s.Suspended
		v.Total.Held += s.Held
		v.Total.Dead += s.Dead
		v.Total.OldestSeconds = max(v.Total.OldestSeconds, s.OldestSeconds)
	}
	var findings []doctor.Finding
	if viewerOf(r).SeesFleet() {
		findings, v.FailingCron = d.Findings(r.Context()), d.Fleet.FailingCron(r.Context())
	}
	for _, f := range findings {
		if f.Level == doctor.OK {
			v.Passed = append(v.Passed, f)
		} else {
			v.Problems = append(v.Problems, f)
		}
	}
	slices.SortStableFunc(v.Problems, func(a, b doctor.Finding) int { return cmp.Compare(a.Level, b.Level) }) // "error" sorts first
	return &view{Title: "Overview", Section: "overview", Data: v}, nil
}

// deadPage lists the queues that have dead jobs, the worst first.
func (d *dashboard) deadPage(r *http.Request) (*view, error) {
	o, err := d.readOverview(r)
	if err != nil {
		return nil, err
	}
	queues := slices.DeleteFunc(o.Queues, func(s admin.Status) bool { return s.Dead == 0 })
	slices.SortStableFunc(queues, func(a, b admin.Status) int { return b.Dead - a.Dead })
	return &view{Title: "Dead jobs", Section: "dead", Data: queues}, nil
}
