package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/coder/websocket"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/time/rate"

	"jobd/internal/handler/process"
	"jobd/internal/handler/remote/link"
	"jobd/internal/job"
)

const (
	maxLinks = 1000
	// A link may add logRate lines a second to the log, after a burst.
	logRate  = 20
	logBurst = 100
)

// ErrBusy is wrapped by the refusal of a worker that may well get in later.
var ErrBusy = errors.New("this instance takes no worker now")

// Worker is what one process of a `jobd work` dials in with.
type Worker struct {
	Target Target
	// ID is the same for all links of one `jobd work`, which together get at most Concurrency jobs.
	ID          string
	Concurrency int
	// Slots is the most jobs that this process gets at once.
	Slots int
	// Check says why its token may not work on these queues, or nil.
	Check func(queues ...string) error
	// Draining ends when it is to get no more jobs.
	Draining context.Context
	// Fields name it in the log.
	Fields []zap.Field
}

// Serve calls accept unless it refuses the worker, and then returns nil once the worker's link and
// jobs have ended. The end of ctx stops the worker's process.
func (hub *Hub) Serve(ctx context.Context, w Worker, accept func() (*websocket.Conn, error)) error {
	if err := hub.enter(w); err != nil {
		return err
	}
	defer hub.leave()
	conn, err := accept()
	if err != nil {
		return err
	}
	l := link.New(conn)
	p, log, unregister, err := hub.register(w, l)
	if err != nil {
		l.Send(link.Message{Kind: link.Vacancy, Text: err.Error()})
		l.Close()
		_ = l.Run(func(link.Message) {})
		return nil
	}
	defer context.AfterFunc(w.Draining, func() { p.session.Retire(nil) })()
	defer context.AfterFunc(ctx, func() { p.session.Interrupt("the worker was stopped: " + context.Cause(ctx).Error()) })()
	var listening sync.WaitGroup
	listening.Go(p.listen)
	p.session.Run()
	unregister()
	log.Info("a remote worker has left", zap.String("end", p.end.Status))
	l.Close()
	listening.Wait()
	return nil
}

func (hub *Hub) enter(w Worker) error {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	if hub.links == maxLinks {
		return fmt.Errorf("%w: it is at its limit of %d: give each process more jobs at once, or add an instance", ErrBusy, maxLinks)
	}
	_, err := hub.groupFor(w)
	if err == nil {
		hub.links++
	}
	return err
}

func (hub *Hub) leave() {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	hub.links--
}

// groupFor needs the mutex.
func (hub *Hub) groupFor(w Worker) (*group, error) {
	switch g := hub.groups[w.Target]; {
	case w.Draining.Err() != nil:
		return nil, fmt.Errorf("%w: it is shutting down", ErrBusy)
	case g == nil:
		return nil, fmt.Errorf("%w: it does not serve the %s yet", ErrBusy, w.Target)
	default:
		return g, w.Check(g.newest().Queues...)
	}
}

// register checks the worker again, since a reload may have come between, and begins its session.
func (hub *Hub) register(w Worker, l *link.Link) (_ *peer, _ *zap.Logger, unregister func(), _ error) {
	hub.mu.Lock()
	defer hub.mu.Unlock()
	g, err := hub.groupFor(w)
	if err != nil {
		return nil, nil, nil, err
	}
	p := newPeer(l, g.timing(), func() Timing {
		hub.mu.Lock()
		defer hub.mu.Unlock()
		return g.timing()
	})
	s := cmp.Or(g.shares[w.ID], &share{Share: process.Share{Limit: w.Concurrency}})
	log, lines := g.newest().Log.With(w.Fields...), rate.NewLimiter(logRate, logBurst)
	p.session = g.host.Admit(process.Guest{
		Peer: p, MaxSlots: w.Slots, Share: &s.Share, Check: w.checkJobs, MayLog: lines.Allow,
		Log: log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return limitedCore{core, lines} })),
		Ready: func(slots int) {
			l.Send(link.Message{Kind: link.Ready, Slots: slots})
		},
		Vacate: func(v process.Vacancy) {
			m := link.Message{Kind: link.Vacancy, Sound: v.Sound}
			if v.Err != nil {
				m.Text = v.Err.Error()
			}
			l.Send(m)
		},
	})
	g.guests[p], g.shares[w.ID] = w, s
	s.links++
	log.Info("a remote worker has connected")
	return p, log, func() {
		hub.mu.Lock()
		defer hub.mu.Unlock()
		delete(g.guests, p)
		if s.links--; s.links == 0 {
			delete(g.shares, w.ID)
		}
	}, nil
}

// checkJobs refuses stages and children that would leave the queues of the worker's token.
func (w Worker) checkJobs(queue string, jobs []byte) error {
	queues, err := job.ListQueues(jobs, queue)
	if err != nil {
		return err
	}
	return w.Check(queues...)
}

// limitedCore drops the lines that are over a rate.
type limitedCore struct {
	zapcore.Core
	lines *rate.Limiter
}

func (c limitedCore) With(fields []zap.Field) zapcore.Core {
	return limitedCore{c.Core.With(fields), c.lines}
}

func (c limitedCore) Check(e zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(e.Level) || !c.lines.Allow() {
		return checked
	}
	return c.Core.Check(e, checked)
}
