package jobd

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
)

// JobInfo describes the job that a handler is running.
type JobInfo struct {
	ID      string            `json:"id"`
	Ref     string            `json:"ref"` // unique, and the same in every run: the idempotency key
	Queue   string            `json:"queue"`
	Type    string            `json:"type"`
	Key     string            `json:"key"`
	Attempt int               `json:"attempt"` // from 1
	Repeat  bool              `json:"repeat"`  // whether a handler may have had this run before
	Meta    map[string]string `json:"meta"`    // read-only; it has the "traceparent", if the producer gave one
}

// Info returns the job that ctx belongs to, or the zero value outside a handler.
func Info(ctx context.Context) JobInfo {
	if r := runOf(ctx); r != nil {
		return r.job.JobInfo
	}
	return JobInfo{}
}

// Progress reports the share of the work that is done, from 0 to 1, and a note, which may be empty.
// Outside a handler it does nothing.
func Progress(ctx context.Context, share float64, note string) {
	r := runOf(ctx)
	if r == nil {
		return
	}
	line := reply{Note: note}
	if share = min(max(share, 0), 1); !math.IsNaN(share) {
		line.Progress = &share
	}
	r.report(line)
}

// Logf writes a line to jobd's log, under the job's id and ref. Outside a handler it writes to stderr.
func Logf(ctx context.Context, format string, args ...any) {
	fmt.Fprintln(LogWriter(ctx), fmt.Sprintf(format, args...))
}

// LogWriter returns a writer that logs each write as [Logf] does. It suits [log.New], [log/slog.NewTextHandler] and the
// output of a command.
func LogWriter(ctx context.Context) io.Writer {
	if r := runOf(ctx); r != nil {
		return logWriter{r}
	}
	return os.Stderr
}

type logWriter struct{ run *run }

// maxLog is where jobd cuts a log line, so a longer write becomes several.
const maxLog = 8 << 10

func (w logWriter) Write(p []byte) (int, error) {
	for text := strings.TrimRight(string(p), "\n"); text != ""; {
		end := min(len(text), maxLog)
		if end < len(text) {
			if newline := strings.LastIndexByte(text[:end], '\n'); newline > 0 {
				end = newline
			}
		}
		w.run.report(reply{Log: text[:end]})
		text = strings.TrimPrefix(text[end:], "\n")
	}
	return len(p), nil
}
