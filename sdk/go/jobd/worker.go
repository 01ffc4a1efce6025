package jobd

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
)

// Worker runs the jobs that jobd sends to a `process`. The zero value is ready for [Task.Handle].
type Worker struct {
	// Concurrency is how many jobs this process offers to run at once; the default is 100.
	// The queue's own `concurrency` still holds, and if that is higher jobd starts more processes.
	Concurrency int

	handlers map[string]handler
	types    map[string][]string // by queue
}

type handler func(ctx context.Context, payload json.RawMessage) (json.RawMessage, error)

func (w *Worker) register(queue, jobType string, h handler) {
	if jobType == "" {
		panic("jobd: a task needs a Type")
	}
	if w.handlers[jobType] != nil {
		panic(fmt.Sprintf("jobd: the worker already has a handler for the type %q", jobType))
	}
	if w.handlers == nil {
		w.handlers, w.types = map[string]handler{}, map[string][]string{}
	}
	w.handlers[jobType] = h
	w.types[queue] = append(w.types[queue], jobType)
}

// handlerFor fails with an error that is retried, since a deploy may bring the handler.
func (w *Worker) handlerFor(queue, jobType string) (handler, error) {
	if types := w.types[queue]; jobType == "" && len(types) == 1 {
		jobType = types[0]
	}
	if h := w.handlers[jobType]; h != nil {
		return h, nil
	}
	known := slices.Sorted(maps.Keys(w.handlers))
	if jobType == "" {
		return nil, fmt.Errorf("the job has no type, and the queue %q has %d tasks: give it one of the types %q",
			queue, len(w.types[queue]), known)
	}
	return nil, fmt.Errorf("unknown job type %q: this worker has %q", jobType, known)
}

// Run serves jobd on stdin and stdout, as [Worker.Serve] does. Call it once, from main.
//
// It keeps both for itself: whatever the program, its C code or its child processes print from then on goes to stderr,
// and so to jobd's log, and they find stdin empty.
func (w *Worker) Run(ctx context.Context) error {
	in, out, err := takeStdio()
	if err != nil {
		return fmt.Errorf("jobd: taking over stdin and stdout: %w", err)
	}
	// This ends any line that was printed before Run, which would otherwise hide that the worker is ready.
	if _, err := out.WriteString("\n"); err != nil {
		return err
	}
	return w.Serve(ctx, in, out)
}

// Serve reads jobd's lines from in and answers on out. At the end of in it lets its jobs finish, and returns nil.
// The jobs' contexts derive from ctx. If that ends first, Serve waits for them, returns its error, and leaves a read of
// in pending.
func (w *Worker) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	if w.Concurrency < 0 {
		return fmt.Errorf("jobd: the worker's Concurrency is %d: give a positive number, or 0 for the default", w.Concurrency)
	}
	s := &session{worker: w, out: startOutput(out), runs: map[int64]*run{}, closed: make(chan struct{})}
	s.out.send(fmt.Appendf(nil, `{"ready":true,"protocol":2,"concurrency":%d}`, cmp.Or(w.Concurrency, 100)))

	read := make(chan error, 1)
	go func() { read <- s.read(ctx, bufio.NewReaderSize(in, 64<<10)) }()
	var err error
	select {
	case err = <-read:
	case <-ctx.Done():
		err = ctx.Err()
	case <-s.out.ended:
	}
	s.mu.Lock()
	close(s.closed)
	s.mu.Unlock()
	s.running.Wait()
	return errors.Join(err, s.out.close())
}

// session is one call of Serve.
type session struct {
	worker  *Worker
	out     *output
	running sync.WaitGroup

	mu     sync.Mutex
	runs   map[int64]*run
	closed chan struct{} // closed once no more lines are read
}

func (s *session) read(ctx context.Context, in *bufio.Reader) error {
	for ended := false; !ended; {
		text, err := in.ReadBytes('\n')
		if ended = errors.Is(err, io.EOF); err != nil && !ended {
			return fmt.Errorf("jobd: reading the input: %w", err)
		}
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		line, err := parseRequest(text)
		if err != nil {
			return fmt.Errorf("jobd: the input is not jobd's: run this program as a queue's `process`: %w", err)
		}
		ended = !s.dispatch(ctx, line) || ended
	}
	return nil
}

// dispatch reports whether the session is still open. It ignores a line about a job that has ended.
func (s *session) dispatch(ctx context.Context, line *request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.closed:
		return false
	default:
	}
	if line.Seq != 0 {
		r := newRun(ctx, s, line)
		s.runs[line.Seq] = r
		s.running.Add(1)
		go r.execute()
	} else if r := s.runs[line.Cancel]; r != nil {
		r.cancel(ErrStopped)
	} else if r := s.runs[line.Saved]; r != nil {
		select {
		case r.saved <- struct{}{}:
		default:
		}
	}
	return true
}

func (s *session) finish(r *run) {
	s.mu.Lock()
	delete(s.runs, r.job.Seq)
	s.mu.Unlock()
	s.running.Done()
}
