package main

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"time"
)

// resultsRow sends large payloads through each kind of handler, which gives them back as its results.
func resultsRow(l *lab) {
	kinds := []struct {
		name    string
		prepare func(*lab) counted
	}{
		{"`command`, 8 slots", func(*lab) counted { return counted{queue: settings{"command": []string{"cat"}, "concurrency": 8}} }},
		{"`url`", func(l *lab) counted {
			return counted{queue: settings{"url": startEchoEndpoint(l), "concurrency": slots}}
		}},
		{"`process`", func(l *lab) counted { return counted{queue: workerIn(l, "echo", newLedger(l, 0), slots)} }},
		{"`remote` on loopback", func(*lab) counted { return remoteWorker("echo", 0) }},
		{"`remote` 2 ms away", func(*lab) counted { return remoteWorker("echo", 2*time.Millisecond) }},
	}
	for _, size := range []struct {
		name        string
		bytes, jobs int
	}{{"10 KB", 10_000, 3_000}, {"1 MB", 1_000_000, 100}} {
		for _, kind := range kinds {
			l.isolate(func(l *lab) {
				c := kind.prepare(l)
				c.size = size.bytes
				l.report.drain("Payload and result", size.name+" through "+kind.name, c.drain(l, l.size(size.jobs)))
			})
		}
	}
}

// serveEcho answers each job with its payload, which is the last member of its line.
func serveEcho(*ledger, []string) error {
	return serveLines(offer, func(line []byte, out *bufio.Writer) {
		_, payload, _ := bytes.Cut(line, []byte(`"payload":`))
		send(out, digitsAfter(line, `"seq":`), `"ok":true,"result":`+string(bytes.TrimSuffix(payload, []byte("}\n"))))
	})
}

func startEchoEndpoint(l *lab) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, max(0, r.ContentLength))
		if _, err := io.ReadFull(r.Body, body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		_, _ = w.Write(body)
	}))
	l.Cleanup(server.Close)
	return server.URL
}
