package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
)

func batchesRow(l *lab) {
	jobd, peer := drainToURL(l, 150_000, startBatchEndpoint, settings{"concurrency": slots, "batch": settings{"size": 100}})
	l.report.figure("Drain to a no-op HTTP endpoint in batches of 100, against asynq's POST for each job", "×", jobd.rate/peer.rate, atLeast(10), none)
	l.report.drain("Batches", "jobd, HTTP, batches of 100", jobd)
	l.report.drain("Batches", "asynq, HTTP", peer)
}

// startBatchEndpoint is startEndpoint for batches. It answers each job with a line of its own.
func startBatchEndpoint(l *lab, done *ledger) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, max(0, r.ContentLength))
		if _, err := io.ReadFull(r.Body, body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		var answers []byte
		for line := range bytes.Lines(body) {
			done.record(line)
			answers = append(append(append(answers, `{"seq":`...), digitsAfter(line, `"seq":`)...), `,"ok":true}`+"\n"...)
		}
		_, _ = w.Write(answers)
	}))
	l.Cleanup(server.Close)
	return server.URL
}
