package main

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
)

// offer is the ready line of a worker that takes a job for every slot.
var offer = `{"ready":true,"concurrency":` + strconv.Itoa(slots) + `}`

// serveWorker is the no-op process worker. Where its queue has other slots than it offers, `processes` overrules it.
func serveWorker(done *ledger, _ []string) error {
	return serveLines(offer, func(line []byte, out *bufio.Writer) {
		done.record(line)
		send(out, digitsAfter(line, `"seq":`), `"ok":true`)
	})
}

// serveLines gives jobd's lines to handle. It flushes only when its input is
// empty, so that a batch of jobs costs one read and one write.
func serveLines(ready string, handle func(line []byte, out *bufio.Writer)) error {
	in, out := bufio.NewReaderSize(os.Stdin, 64<<10), bufio.NewWriterSize(os.Stdout, 64<<10)
	_, _ = out.WriteString(ready + "\n")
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
		handle(line, out)
	}
}

// send writes a line about a job. A bufio.Writer keeps its first error for Flush.
func send(out *bufio.Writer, seq []byte, members string) {
	_, _ = out.WriteString(`{"seq":`)
	_, _ = out.Write(seq)
	_ = out.WriteByte(',')
	_, _ = out.WriteString(members)
	_, _ = out.WriteString("}\n")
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
