package ranking

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"jobd/internal/queue"
	"jobd/internal/store/script"
)

var readScript = script.Load("read", sources)

// Read reports on one day of a queue. A day without jobs gives an empty report.
func Read(ctx context.Context, q *queue.Queue, query Query) (*Report, error) {
	if query.Limit <= 0 {
		query.Limit = DefaultLimit
	}
	if query.Day.IsZero() {
		query.Day = q.Now()
	}
	r := &Report{Queue: q.Name(), Day: query.Day.UTC().Format(time.DateOnly), Slowest: []Run{}}
	boards := []struct {
		into        *Board
		name, match string
		unit        float64
	}{
		{&r.Keys.ByJobs, "keys:jobs", query.Key, 1}, {&r.Keys.ByTime, "keys:time", query.Key, 1e6},
		{&r.Types.ByJobs, "types:jobs", query.Type, 1}, {&r.Types.ByTime, "types:time", query.Type, 1e6},
	}
	var names []string
	for _, b := range boards {
		names = append(names, b.name)
	}
	var reply struct {
		Totals  []string   `msgpack:"totals"`
		Slowest []string   `msgpack:"slowest"`
		Scores  [][]string `msgpack:"scores"`
		Seen    [][]string `msgpack:"seen"`
	}
	a := map[string]any{"date": r.Day, "slowest": min(query.Limit, MaxSlowest), "boards": names}
	if err := runScript(ctx, q, readScript, a, &reply); err != nil {
		return nil, fmt.Errorf("read %s: %w", rankKey(q, r.Day), err)
	}

	totals := numbers(reply.Totals)
	r.Jobs, r.Seconds, r.Percentiles = int64(totals["runs"]), totals["micros"]/1e6, percentiles(totals)
	for _, member := range reply.Slowest {
		var run Run
		if err := json.Unmarshal([]byte(member), &run); err != nil {
			return nil, fmt.Errorf("read %s: %w", rankKey(q, r.Day+":slowest"), err)
		}
		r.Slowest = append(r.Slowest, run)
	}
	for i, b := range boards {
		scores, seen, forgotten := numbers(reply.Scores[i]), numbers(reply.Seen[i]), totals[b.name+":forgotten"]
		all := make([]Standing, 0, len(scores))
		for name, score := range scores {
			all = append(all, Standing{Name: name, Value: seen[name] / b.unit, AtMost: (score + forgotten) / b.unit})
		}
		*b.into = rank(all, (totals[b.name+":evicted"]+forgotten)/b.unit, query.Limit, b.match)
	}
	return r, nil
}

// numbers reads a flat list of names and the numbers that flush.lua wrote.
func numbers(pairs []string) map[string]float64 {
	m := make(map[string]float64, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		m[pair[0]], _ = strconv.ParseFloat(pair[1], 64)
	}
	return m
}

// rank orders names by what they are known to have used, not by what they inherited.
func rank(all []Standing, floor float64, limit int, match string) Board {
	slices.SortFunc(all, func(a, b Standing) int { return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Name, b.Name)) })
	for i := range all {
		all[i].Rank = i + 1
		if i > 0 && all[i].Value == all[i-1].Value {
			all[i].Rank = all[i-1].Rank
		}
	}
	b := Board{Approximate: floor > 0, Ranked: len(all), UnrankedAtMost: floor, Top: all[:min(limit, len(all))]}
	if match != "" {
		name := labelOf(match).String()
		b.Match = &Standing{Name: name, AtMost: floor}
		if i := slices.IndexFunc(all, func(s Standing) bool { return s.Name == name }); i >= 0 {
			b.Match = &all[i]
		}
	}
	return b
}

// percentiles reads the histogram, which is the totals whose names are numbers.
func percentiles(totals map[string]float64) Percentiles {
	histogram := map[int]float64{}
	for field, n := range totals {
		if bucket, err := strconv.Atoi(field); err == nil {
			histogram[bucket] = n
		}
	}
	order := slices.Sorted(maps.Keys(histogram))
	at := func(percent float64) float64 {
		left := math.Ceil(totals["runs"] * percent / 100)
		for _, bucket := range order {
			if left -= histogram[bucket]; left <= 0 {
				return math.Round(buckets.Value(bucket)) / 1e9
			}
		}
		return 0
	}
	return Percentiles{at(50), at(95), at(99), accuracy}
}
