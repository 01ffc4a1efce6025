package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"time"
)

// outageRow has an endpoint answer 503 for a minute, with a backlog of jobs that have three attempts.
func outageRow(l *lab) {
	const sample = 250 * time.Millisecond
	n, length := l.size(100_000), time.Duration(min(1, l.scale)*float64(time.Minute))
	s, done := startRedis(l), newLedger(l, n)
	var refused atomic.Int64
	var up atomic.Bool
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || !up.Load() {
			refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		done.record(body)
	}))
	l.Cleanup(endpoint.Close)
	s.push(n, jobSize)
	startJobd(l, s, settings{queueName: settings{"url": endpoint.URL, "concurrency": slots, "max_attempts": 3}})
	l.await("the first request", time.Millisecond, func() bool { return refused.Load() > 0 })
	l.sleep(length)

	// A dead job fails the row, since it is never done.
	var rates []int64
	timeDrain(l, s, done, func() {
		up.Store(true)
		for before := int64(0); before < int64(n)*9/10 && len(rates) < int(patience/sample); {
			l.sleep(sample)
			now := done.distinct.Load()
			rates, before = append(rates, now-before), now
		}
	})
	fullSpeed := slices.Max(rates) * 3 / 4
	back := time.Duration(slices.IndexFunc(rates, func(rate int64) bool { return rate >= fullSpeed })+1) * sample
	name := "503s for " + number(length.Seconds()) + " s with " + number(float64(n)) + " jobs waiting"
	l.report.figure(name, " requests", float64(refused.Load()), atMost(300), none)
	l.report.figure(name+", from recovery to full speed", " s", back.Seconds(), atMost(10), none)
}
