// Package transcript is what is remembered of a job's runs: when each began, how it ended, and the
// lines that it printed or logged. It has the form in which they are stored, and does no I/O.
package transcript

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobd/internal/job"
)

// Bounds on a transcript.
const (
	// MaxLog is how many bytes of a job's log are kept: the last ones.
	MaxLog = 64 << 10
	// MaxLine is the length at which a line is broken in two.
	MaxLine = 16 << 10
	// maxRunError is how much of the end of a run's error is kept. The job has all of its last one.
	maxRunError = 1 << 10
)

// Each run and each chunk of lines begins with a byte that valid UTF-8 never has. So a script can
// find where one begins, and no text of a handler's can pass for one.
const (
	runMark   = "\xfe"
	chunkMark = "\xff"
)

// Stream is where a line came from.
type Stream string

// The streams. Log has the "log" lines of the protocol.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
	Log    Stream = "log"
)

// Interrupted is the outcome of a run after which the job was put back, with no attempt spent.
const Interrupted job.Outcome = "interrupted"

// Run is one time that a handler had the job.
type Run struct {
	// Attempt stays the same over a wait or an interruption, and starts from 1 again when a dead job is retried.
	Attempt  int
	Started  time.Time
	Took     time.Duration
	Outcome  job.Outcome
	Error    string
	Instance string
}

// Line is one line of a job's log.
type Line struct {
	Attempt int
	// Started is that of the line's run.
	Started time.Time
	// At is right to a second.
	At     time.Time
	Stream Stream
	// Text is valid UTF-8 with no newline. It may have other control characters.
	Text string
}

// Transcript is a job's latest runs and the end of its log, oldest first.
type Transcript struct {
	Runs  []Run
	Lines []Line
	// EarlierRuns and EarlierLines count those that are no longer kept.
	EarlierRuns, EarlierLines int
}

// TotalLines counts every line that the job has logged.
func (t Transcript) TotalLines() int { return t.EarlierLines + len(t.Lines) }

// LastRun is zero if there has been none.
func (t Transcript) LastRun() Run {
	if len(t.Runs) == 0 {
		return Run{}
	}
	return t.Runs[len(t.Runs)-1]
}

// After leaves out the first so many lines that the job has logged. EarlierLines then counts only those of the rest that are gone.
func (t Transcript) After(seen int) Transcript {
	skip := min(max(0, seen-t.EarlierLines), len(t.Lines))
	t.Lines, t.EarlierLines = t.Lines[skip:], max(0, t.EarlierLines-seen)
	return t
}

// AppendJSON appends the run as an object, which is also how it is stored.
func (r *Run) AppendJSON(b []byte) []byte {
	b = strconv.AppendInt(append(b, `{"attempt":`...), int64(r.Attempt), 10)
	b = job.AppendTime(append(b, `,"started_at":`...), r.Started)
	b = strconv.AppendFloat(append(b, `,"duration":`...), float64(r.Took.Microseconds())/1e6, 'f', -1, 64)
	b = job.AppendString(append(b, `,"outcome":`...), string(r.Outcome))
	b = job.AppendString(append(b, `,"instance":`...), r.Instance)
	if r.Error != "" {
		b = job.AppendString(append(b, `,"error":`...), strings.ToValidUTF8(r.Error[max(0, len(r.Error)-maxRunError):], ""))
	}
	return append(b, '}')
}

// AppendStored appends the run as a part of a stored transcript.
func (r *Run) AppendStored(b []byte) []byte { return r.AppendJSON(append(b, runMark...)) }

// AppendJSON appends the line as an object.
func (l *Line) AppendJSON(b []byte) []byte {
	b = strconv.AppendInt(append(b, `{"attempt":`...), int64(l.Attempt), 10)
	b = job.AppendTime(append(b, `,"at":`...), l.At)
	b = job.AppendString(append(b, `,"stream":`...), string(l.Stream))
	return append(job.AppendString(append(b, `,"text":`...), l.Text), '}')
}

// AppendOnly appends the stored transcript of a job that has had one run, or none. A stored transcript
// is the number of runs and of lines that there have been, then the runs that are kept, and then the chunks.
func AppendOnly(b []byte, run *Run, log Part) []byte {
	if run == nil {
		return append(b, "0 0"...)
	}
	b = strconv.AppendInt(append(b, "1 "...), int64(log.Through), 10)
	return append(run.AppendStored(b), log.Text...)
}

// Parse reads a stored transcript. It leaves out whatever is damaged.
func Parse(stored []byte) (t Transcript) {
	chunks := bytes.Split(stored, []byte(chunkMark))
	runs := bytes.Split(chunks[0], []byte(runMark))
	var runCount, lineCount int
	_, _ = fmt.Sscan(string(runs[0]), &runCount, &lineCount)
	for _, text := range runs[1:] {
		if run, err := parseRun(text); err == nil {
			t.Runs = append(t.Runs, run)
		}
	}
	// Redis drops a whole write at a time, so it may have more than MaxLog.
	first, size := len(chunks), 0
	for first > 1 && size+len(chunks[first-1]) <= MaxLog {
		first, size = first-1, size+len(chunks[first-1])
	}
	for _, chunk := range chunks[first:] {
		t.Lines = appendLines(t.Lines, string(chunk))
	}
	t.EarlierRuns, t.EarlierLines = max(0, runCount-len(t.Runs)), max(0, lineCount-len(t.Lines))
	return t
}

func parseRun(text []byte) (Run, error) {
	var r struct {
		Run
		StartedAt float64 `json:"started_at"`
		Duration  float64 `json:"duration"`
	}
	err := json.Unmarshal(text, &r)
	r.Started, r.Took = time.UnixMilli(int64(r.StartedAt*1e3+0.5)), time.Duration(r.Duration*1e6+0.5)*time.Microsecond
	return r.Run, err
}

func appendLines(lines []Line, chunk string) []Line {
	heading, text, _ := strings.Cut(chunk, "\n")
	var line Line
	var started, offset int64
	if _, err := fmt.Sscan(heading, &line.Attempt, &started, &offset, &line.Stream); err != nil {
		return lines
	}
	line.Started, line.At = time.UnixMilli(started), time.UnixMilli(started+offset)
	lines = slices.Grow(lines, strings.Count(text, "\n"))
	for whole := range strings.Lines(text) {
		line.Text = strings.TrimSuffix(strings.TrimSuffix(whole, "\n"), "\r")
		lines = append(lines, line)
	}
	return lines
}

// WithoutLines cuts the log off a text that ends with a stored transcript, and is valid UTF-8 before that.
func WithoutLines(text []byte) []byte {
	before, _, _ := bytes.Cut(text, []byte(chunkMark))
	return before
}
