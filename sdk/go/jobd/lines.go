package jobd

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strconv"
	"time"
)

// resumed says why a job that has waited runs again.
type resumed struct {
	By      string          `json:"by"`
	Value   json.RawMessage `json:"value"`
	Results json.RawMessage `json:"results"`
}

// reply is a line to jobd: a report or an answer.
type reply struct {
	Seq int64 `json:"seq"`

	Progress *float64          `json:"progress,omitempty"`
	Note     string            `json:"note,omitempty"`
	Log      string            `json:"log,omitempty"`
	State    json.RawMessage   `json:"state,omitempty"`
	Spawn    []json.RawMessage `json:"spawn,omitempty"`

	OK          *bool           `json:"ok,omitempty"`
	Result      json.RawMessage `json:"-"` // set for a success, which has no other member
	Error       string          `json:"error,omitempty"`
	Permanent   bool            `json:"permanent,omitempty"`
	Unavailable bool            `json:"unavailable,omitempty"`
	RetryAfter  *float64        `json:"retry_after,omitempty"`
	Wait        *wait           `json:"wait,omitempty"`
}

type wait struct {
	For            *float64        `json:"for,omitempty"`
	Signal         string          `json:"signal,omitempty"`
	Children       json.RawMessage `json:"children,omitempty"`
	OnChildFailure string          `json:"on_child_failure,omitempty"`
}

func seconds(d time.Duration) *float64 {
	s := max(d, 0).Seconds()
	return &s
}

// line leaves room for a newline after a success, and does not check its result once more.
func (r *reply) line() []byte {
	if r.Result == nil {
		encoded, _ := encode(*r) // a reply holds only text, finite numbers and JSON that has been checked
		return encoded
	}
	line := strconv.AppendInt(append(make([]byte, 0, len(r.Result)+64), `{"seq":`...), r.Seq, 10)
	return append(append(append(line, `,"ok":true,"result":`...), r.Result...), '}')
}

// failure prints err with %+v, which makes errors that carry a stack show it.
func failure(err error) reply {
	line := reply{
		OK:          new(bool),
		Error:       fmt.Sprintf("%+v", err),
		Permanent:   errors.As(err, new(permanentError)) || errors.Is(err, ErrTimeout),
		Unavailable: errors.As(err, new(unavailableError)),
	}
	if retry := (retryError{}); errors.As(err, &retry) {
		line.RetryAfter = seconds(retry.delay)
	}
	return line
}

// output writes the lines of all jobs in their order, with one write for all that are ready.
type output struct {
	lines chan []byte // nil ends the output
	ended chan struct{}
	err   error // set before ended is closed
}

func startOutput(w io.Writer) *output {
	o := &output{lines: make(chan []byte, 64), ended: make(chan struct{})}
	go func() {
		defer close(o.ended)
		o.err = o.copyTo(bufio.NewWriterSize(w, 64<<10))
	}()
	return o
}

func (o *output) copyTo(w *bufio.Writer) error {
	for line := range o.lines {
		if line == nil {
			break
		}
		if _, err := w.Write(append(line, '\n')); err != nil {
			return err
		}
		if len(o.lines) == 0 {
			runtime.Gosched() // Jobs that are about to answer share the write.
		}
		if len(o.lines) == 0 {
			if err := w.Flush(); err != nil {
				return err
			}
		}
	}
	return w.Flush()
}

// send blocks while jobd is behind with reading, which bounds the memory of a long list of children.
func (o *output) send(line []byte) {
	select {
	case o.lines <- line:
	case <-o.ended:
	}
}

func (o *output) close() error {
	o.send(nil)
	<-o.ended
	return o.err
}
