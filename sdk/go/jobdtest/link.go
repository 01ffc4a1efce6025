package jobdtest

import (
	"cmp"
	"context"
	"encoding/json"
	"io"

	"jobd.example/sdk/jobd"
)

// link is the pair of pipes to a worker that runs in this process.
type link struct {
	in     io.Closer
	out    io.Reader
	writer *json.Encoder
	reader *json.Decoder
}

func connect(ctx context.Context, worker *jobd.Worker) *link {
	workerIn, in := io.Pipe()
	out, workerOut := io.Pipe()
	go func() {
		err := cmp.Or(worker.Serve(ctx, workerIn, workerOut), io.EOF)
		workerIn.CloseWithError(err)
		workerOut.CloseWithError(err)
	}()
	l := &link{in: in, out: out, writer: json.NewEncoder(in), reader: json.NewDecoder(out)}
	l.writer.SetEscapeHTML(false)
	return l
}

// close returns once the worker has.
func (l *link) close() {
	l.in.Close()
	_, _ = io.Copy(io.Discard, l.out)
}

// jobLine starts a run.
type jobLine struct {
	Seq int `json:"seq"`
	jobd.JobInfo
	State   json.RawMessage `json:"state,omitempty"`
	Resumed *resumed        `json:"resumed,omitempty"`
	Payload json.RawMessage `json:"payload"`
}

type resumed struct {
	By      string                          `json:"by"`
	Value   json.RawMessage                 `json:"value,omitempty"`
	Results []jobd.Outcome[json.RawMessage] `json:"results"`
}

// reply is a report or an answer.
type reply struct {
	Progress *float64
	Note     string
	Log      string
	State    json.RawMessage
	Spawn    []entry

	OK          *bool
	Result      json.RawMessage
	Error       string
	Permanent   bool
	Unavailable bool
	RetryAfter  float64 `json:"retry_after"`
	Wait        *wait
}

type wait struct {
	For            *float64
	Signal         string
	Children       []entry
	OnChildFailure string `json:"on_child_failure"`
}

// entry has the fields of a job that take effect in a test.
type entry struct {
	Queue, Type, ID, Key, Signal string
	Meta                         map[string]string
	Payload                      json.RawMessage
	MaxAttempts                  int `json:"max_attempts"`
	Then, Children               []entry
	OnChildFailure               string `json:"on_child_failure"`
}

func entryOf(job jobd.Job) (e entry, err error) {
	encoded, err := job.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(encoded, &e)
	}
	return e, err
}
