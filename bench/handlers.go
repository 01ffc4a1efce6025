package main

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
)

// serveWorker is the no-op process worker. It flushes only when its input is
// empty, so that a batch of jobs costs one read and one write.
func serveWorker(done *ledger, _ []string) error {
	in, out := bufio.NewReaderSize(os.Stdin, 64<<10), bufio.NewWriterSize(os.Stdout, 64<<10)
	// A bufio.Writer keeps its first error for Flush.
	_, _ = out.WriteString("{\"ready\":true}\n")
	for {
		if in.Buffered() == 0 {
			if err := out.Flush(); err != nil {
				return err
			}
		}
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return err
		}
		done.record(line)
		_, _ = out.WriteString(`{"seq":`)
		_, _ = out.Write(digitsAfter(line, `"seq":`))
		_, _ = out.WriteString(",\"ok\":true}\n")
	}
}

// startEndpoint serves the no-op HTTP endpoint on loopback, and returns its URL.
func startEndpoint(l *lab, done *ledger) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		done.record(body)
		w.WriteHeader(http.StatusNoContent)
	}))
	l.Cleanup(server.Close)
	return server.URL
}
