package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"jobd/test/chaos/ledger"
)

// call is one call of a command or a URL, and returns the exit code. The end of ctx stops a Script.
func call(ctx context.Context, mode, path string, in io.Reader, out io.Writer) (code int) {
	lines, err := io.ReadAll(in)
	if err != nil || len(lines) == 0 || !json.Valid(lines[bytes.LastIndexByte(bytes.TrimSpace(lines), '\n')+1:]) {
		return 1 // jobd ended while it was writing.
	}
	b := openBook(path, out)
	defer b.file.Close()
	if mode == ledger.BatchMode {
		_, buffered := out.(*bytes.Buffer)
		return b.runBatch(bytes.NewReader(lines), buffered)
	}
	f := &flows{book: b, notes: openLog(ledger.NotesPath(path))}
	defer f.notes.Close()
	r, script := f.begin(readFlowLine(lines))
	defer context.AfterFunc(ctx, func() { close(r.cancelled) })()
	r.finish(script)
	return 0
}

// serveURLs is the server of the queues that have a url. It outlives the instances that call it.
func serveURLs(dir string) {
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	must(err)
	http.HandleFunc("POST /{mode}/{ledger}", func(w http.ResponseWriter, r *http.Request) {
		mode, path := r.PathValue("mode"), filepath.Join(dir, filepath.Base(r.PathValue("ledger")))
		// A batch's status is known only at its end, and has to come before its answers.
		var answers bytes.Buffer
		out := io.Writer(&answers)
		if mode == ledger.EnvelopeMode {
			out = response{w}
		}
		if call(r.Context(), mode, path, r.Body, out) != 0 {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = answers.WriteTo(w)
	})
	must(http.Serve(listener, nil))
}

// response sends each write at once. A caller that has gone is no error of the server's.
type response struct{ http.ResponseWriter }

func (w response) Write(lines []byte) (int, error) {
	_, _ = w.ResponseWriter.Write(lines)
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	return len(lines), nil
}
