package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"jobd/internal/redistest"
)

func tracingRow(l *lab) {
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	l.Cleanup(collector.Close)
	var off, up, down drained
	l.alternate(
		func(l *lab) { off = drainJobd(l, l.size(100_000), slots, 1) },
		func(l *lab) { up = drainTraced(l, collector.URL) },
		func(l *lab) { down = drainTraced(l, "http://127.0.0.1:"+strconv.Itoa(redistest.FreePort(l))) },
	)
	l.report.figure("Drain with every run traced, against tracing off", "×", up.rate/off.rate, none, none)
	l.report.figure("A traced job, Redis's CPU against a plain job's", "×", up.redisCPU/off.redisCPU, featureCost, atMost(1.5))
	l.report.figure("Drain with the collector down, against one that is up", "×", down.rate/up.rate, atLeast(0.95), atLeast(1))
	l.report.drain("Tracing", "Off", off)
	l.report.drain("Tracing", "On, to a collector that discards the spans", up)
	l.report.drain("Tracing", "On, with the collector down", down)
}

// drainTraced is the plain drain through a daemon that sends its spans to an endpoint.
func drainTraced(l *lab, endpoint string) drained {
	n := l.size(100_000)
	s, done := startRedis(l), newLedger(l, n)
	s.push(n, jobSize)
	return timeDrain(l, s, done, func() {
		d := startJobdAt(l, s.URL, settings{queueName: noOpWorker(l, done, slots)}, "OTEL_EXPORTER_OTLP_ENDPOINT="+endpoint)
		d.awaitReady()
		if text, _ := d.get("/metrics"); !strings.Contains(text, "jobd_spans_total") {
			l.Fatalf("jobd does not trace\n%s", d.output())
		}
	})
}
