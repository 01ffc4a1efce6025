// Package work is `jobd work`. It runs a worker's processes, and links each of them to a server, which runs its session.
package work

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net/url"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/child"
	"jobd/internal/handler/process"
	"jobd/internal/handler/remote/link"
)

// Options is what Run is started with.
type Options struct {
	// Route is where the Server takes links.
	Server, Route *url.URL
	Token         string
	TLS           *tls.Config
	// One of these is set.
	Queue, Pool string
	// Concurrency is the most jobs at once. With 0 there is one process, which gets as many as it asks for.
	Concurrency int
	Worker      child.Spec
	// ShutdownGrace is how long running jobs get once the context has ended.
	ShutdownGrace time.Duration
	// Hurry ends that grace when it is closed, and Replace asks for new processes.
	Hurry, Replace <-chan struct{}
	Log            *zap.Logger
}

type runner struct {
	Options
	dialer     *dialer
	supervisor *child.Supervisor
	// abort ends when the processes are to be stopped, whatever jobs they have.
	abort   context.Context
	fail    context.CancelCauseFunc
	running sync.WaitGroup
}

// generation is the processes that were started together, and their successors.
type generation struct {
	retire context.CancelFunc
	// ready is closed when its first process is.
	ready chan struct{}
}

// Run works until ctx ends, and then drains. It fails if the server refuses the first link for good.
func Run(ctx context.Context, o Options) error {
	supervisor, err := child.NewSupervisor(o.Log)
	if err != nil {
		return err
	}
	defer supervisor.Close()
	host, _ := os.Hostname() // only a label
	r := &runner{Options: o, supervisor: supervisor, dialer: newDialer(o, fmt.Sprintf("%.60s-%s", host, rand.Text()[:12]))}
	abort, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	working, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r.abort, r.fail = abort, fail

	r.replaceOnRequest(working)
	drained := make(chan struct{})
	go func() {
		r.running.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-o.Hurry:
	case <-time.After(o.ShutdownGrace):
	}
	stop()
	<-drained
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(working)
}

// replaceOnRequest keeps a generation until ctx ends. An old one retires only when the next is ready.
func (r *runner) replaceOnRequest(ctx context.Context) {
	current, next := r.start(ctx), generation{retire: func() {}}
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.Replace:
			r.Log.Info("starting new workers; the old ones serve until one of those is ready")
			next.retire()
			next = r.start(ctx)
		case <-next.ready:
			r.Log.Info("the new workers have taken over; running jobs finish with the old ones")
			current.retire()
			current, next = next, generation{retire: func() {}}
		}
	}
}

// start begins with one process. What that asks for decides how many more the concurrency needs,
// as far as the server can use them.
func (r *runner) start(ctx context.Context) generation {
	ctx, retire := context.WithCancel(ctx)
	g := generation{retire: retire, ready: make(chan struct{})}
	var (
		mu                      sync.Mutex
		each, processes, opened int
	)
	r.keepRunning(ctx, link.MaxConcurrency, func(slots, usable int) {
		mu.Lock()
		defer mu.Unlock()
		if processes == 0 {
			each, processes, opened = slots, 1, slots
			defer close(g.ready)
		}
		for ; opened < min(r.Concurrency, usable) && processes < link.MaxProcesses; processes, opened = processes+1, opened+each {
			r.keepRunning(ctx, min(r.Concurrency-opened, each), func(int, int) {})
		}
		if opened < r.Concurrency {
			r.Log.Warn("fewer jobs will run at once than --concurrency allows, because of the server's concurrency or the limit on processes",
				zap.Int("server_concurrency", usable), zap.Int("processes", processes), zap.Int("max_processes", link.MaxProcesses))
		}
	})
	return g
}

// keepRunning keeps one process with at most so many slots, until ctx ends.
func (r *runner) keepRunning(ctx context.Context, slots int, ready func(slots, usable int)) {
	r.running.Go(func() {
		process.KeepRunning(ctx, r.Log, func(vacate func(process.Vacancy)) {
			conn, final, err := r.dialer.dial(ctx, slots)
			if final {
				r.fail(err)
			}
			if err != nil {
				vacate(process.Vacancy{Err: err})
				return
			}
			newBridge(r, link.New(conn), ready, vacate).run(ctx)
		})
	})
}
