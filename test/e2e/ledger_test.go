package e2e

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Each of these handler settings brings a queue's jobs to the ledger.
const (
	byCommand = "command: [relay]"
	byURL     = `url: "${APP_URL}"`
	byProcess = "process: [relay, -lines], processes: 1"
)

// eachHandler runs a test in a new world for each kind of handler.
func eachHandler(t *testing.T, test func(t *testing.T, w *world, handler string)) {
	t.Parallel()
	for name, handler := range map[string]string{"command": byCommand, "url": byURL, "process": byProcess} {
		t.Run(name, func(t *testing.T) { test(t, newWorld(t), handler) })
	}
}

// run is one attempt as the application saw it.
type run struct {
	ID, Ref, Queue, Payload string
	Attempt                 int
	Repeat                  bool
	On                      *instance
	PID                     int // of the handler's process; 0 for a url
	Start                   time.Time

	// Result and RetryAfter are for the application to set.
	Result, RetryAfter string
	// Stopped closes when the handler's process or connection has gone, or the run has ended.
	Stopped <-chan struct{}
}

// answer is an error that chooses the HTTP status, which the relay passes on in its handler's own way.
type answer int

func (a answer) Error() string { return "status " + strconv.Itoa(int(a)) }

const (
	errUnavailable answer = http.StatusServiceUnavailable
	errTooMany     answer = http.StatusTooManyRequests
	// errCrash makes the relay's process exit.
	errCrash answer = 599
)

// hold keeps the run going until release closes or jobd stops it.
func (r *run) hold(release <-chan struct{}) error {
	select {
	case <-release:
		return nil
	case <-r.Stopped:
		return errors.New("stopped")
	}
}

// work keeps the run going for a time, unless jobd stops it.
func (r *run) work(d time.Duration) error {
	done := make(chan struct{})
	defer time.AfterFunc(d, func() { close(done) }).Stop()
	return r.hold(done)
}

// ledger is the application: it records every run, and lets the test decide its outcome.
type ledger struct {
	mu      sync.Mutex
	all     []*run
	perform func(*run) error
}

// handle sets what later runs do. Without it they succeed at once.
func (l *ledger) handle(perform func(*run) error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.perform = perform
}

// holdFirstRuns makes each job's first run last until they are stopped, and others succeed.
func (l *ledger) holdFirstRuns() {
	l.handle(func(r *run) error {
		if !r.Repeat {
			return r.hold(nil)
		}
		return nil
	})
}

// runs lists the runs so far, in the order of their start.
func (l *ledger) runs() []*run {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.all)
}

func (l *ledger) endpoint(on *instance) http.HandlerFunc {
	return func(out http.ResponseWriter, req *http.Request) {
		payload, err := io.ReadAll(req.Body)
		if err != nil {
			return
		}
		h := req.Header
		r := &run{
			ID: h.Get("Jobd-Id"), Ref: h.Get("Jobd-Ref"), Queue: h.Get("Jobd-Queue"), Payload: string(payload),
			Repeat: h.Get("Jobd-Repeat") != "", On: on, Start: time.Now(), Stopped: req.Context().Done(),
		}
		r.Attempt, _ = strconv.Atoi(h.Get("Jobd-Attempt"))
		r.PID, _ = strconv.Atoi(h.Get("Relay-Pid"))
		l.mu.Lock()
		l.all = append(l.all, r)
		perform := l.perform
		l.mu.Unlock()

		if perform != nil {
			err = perform(r)
		}
		if err != nil {
			status, ok := errors.AsType[answer](err)
			if r.RetryAfter != "" {
				out.Header().Set("Retry-After", r.RetryAfter)
			}
			if !ok {
				status = http.StatusInternalServerError
			}
			out.WriteHeader(int(status))
			r.Result = err.Error()
		}
		_, _ = io.WriteString(out, r.Result)
	}
}

// attemptsBy lists the attempt numbers of the runs under each name.
func attemptsBy(name func(*run) string, runs []*run) map[string][]int {
	attempts := map[string][]int{}
	for _, r := range runs {
		attempts[name(r)] = append(attempts[name(r)], r.Attempt)
	}
	return attempts
}

func id(r *run) string  { return r.ID }
func ref(r *run) string { return r.Ref }

// attempts is what attemptsBy returns.
type attempts = map[string][]int
