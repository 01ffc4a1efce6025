// Package handlertest stands in for the worker in tests of handlers.
package handlertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap/zaptest"

	"jobd/internal/child"
	"jobd/internal/handler"
	"jobd/internal/job"
)

const patience = time.Minute

// Payload is JSON that a decoder and encoder would change.
const Payload = `{"z":123456789012345678901234567890,"n":9007199254740993,"a":[],"o":{},"s":"\ud800<é>"}`

// Listener collects what a handler reports.
type Listener struct {
	finished chan *handler.Task
	grew     chan struct{}
}

// NewListener returns a Listener that holds up to 1,024 tasks.
func NewListener() *Listener {
	return &Listener{finished: make(chan *handler.Task, 1024), grew: make(chan struct{}, 1)}
}

// Finished implements handler.Listener.
func (l *Listener) Finished(tasks ...*handler.Task) {
	for _, task := range tasks {
		l.finished <- task
	}
}

// RoomGrew implements handler.Listener.
func (l *Listener) RoomGrew() {
	select {
	case l.grew <- struct{}{}:
	default:
	}
}

// Next waits for a task to finish.
func (l *Listener) Next(t testing.TB) *handler.Task {
	t.Helper()
	select {
	case task := <-l.finished:
		return task
	case <-time.After(patience):
		require.FailNow(t, "no task finished")
		return nil
	}
}

// AwaitRoom waits until the handler has room for n tasks. Like the worker, it looks again only when told to.
func (l *Listener) AwaitRoom(t testing.TB, h handler.Handler, n int) {
	t.Helper()
	for h.Room() < n {
		select {
		case <-l.grew:
		case <-time.After(patience):
			require.FailNow(t, "no room", "have %d, want %d", h.Room(), n)
		}
	}
}

// Begin starts a job as soon as there is room.
func (l *Listener) Begin(t testing.TB, h handler.Handler, j *job.Job) *handler.Task {
	t.Helper()
	return l.BeginWith(t, h, j, &Reporter{})
}

// BeginWith is Begin with a reporter of the caller's.
func (l *Listener) BeginWith(t testing.TB, h handler.Handler, j *job.Job, r *Reporter) *handler.Task {
	t.Helper()
	l.AwaitRoom(t, h, 1)
	task := &handler.Task{Queue: Queue, Job: j, Reporter: r}
	h.Start([]*handler.Task{task})
	return task
}

// Run takes one job to its end.
func (l *Listener) Run(t testing.TB, h handler.Handler, j *job.Job) handler.Result {
	t.Helper()
	task := l.Begin(t, h, j)
	require.Same(t, task, l.Next(t))
	return task.Result
}

// Bench keeps the slots full until b.N jobs have succeeded.
func (l *Listener) Bench(b *testing.B, h handler.Handler, slots int) {
	l.AwaitRoom(b, h, slots)
	free := make([]*handler.Task, slots)
	for i := range free {
		free[i] = &handler.Task{Queue: Queue, Job: Job(Payload)}
	}
	b.ResetTimer()
	for started, done := 0, 0; done < b.N; {
		free = free[:min(len(free), b.N-started)]
		h.Start(free)
		started += len(free)
		for free = free[:0]; len(free) == 0 || len(l.finished) > 0; done++ {
			task := <-l.finished
			if task.Result.Status != handler.Succeeded {
				b.Fatal(task.Result.Error)
			}
			free = append(free, task)
		}
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
}

// Job is a first attempt with this payload.
func Job(payload string) *job.Job {
	return &job.Job{Payload: []byte(payload), Bookkeeping: job.Bookkeeping{Ref: "ref1"}}
}

// Supervisor returns one that lasts as long as the test.
func Supervisor(t testing.TB) *child.Supervisor {
	t.Helper()
	s, err := child.NewSupervisor(zaptest.NewLogger(t))
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// AwaitLine waits until a child has written a line to a file, and returns it.
func AwaitLine(t testing.TB, dir, name string) string {
	t.Helper()
	var text []byte
	require.Eventually(t, func() bool {
		text, _ = os.ReadFile(filepath.Join(dir, name))
		return strings.HasSuffix(string(text), "\n")
	}, patience, 5*time.Millisecond, "nothing in %s", name)
	return strings.TrimSpace(string(text))
}

// Alive reports whether a process runs. A zombie does not.
func Alive(t testing.TB, pid string) bool {
	t.Helper()
	Need(t, "ps")
	state, _ := exec.CommandContext(t.Context(), "ps", "-o", "stat=", "-p", pid).Output()
	return len(state) > 0 && !strings.Contains(string(state), "Z")
}

// Queue is the queue of every task.
const Queue = "q"
