package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"github.com/coder/websocket"
	"go.uber.org/zap"

	"jobd/internal/handler/remote"
	"jobd/internal/handler/remote/link"
	"jobd/internal/web/auth"
)

const maxWorkerID = 100

// Remote is where workers that dial in are taken.
type Remote interface {
	// CheckTarget explains why a target takes no remote workers, or returns nil.
	CheckTarget(remote.Target) error
	// Serve is as for remote.Hub.
	Serve(ctx context.Context, w remote.Worker, accept func() (*websocket.Conn, error)) error
}

// errAnswered means that a handshake has failed, and that its answer has been written.
var errAnswered = errors.New("answered")

// work makes the request a link to one process of a `jobd work`.
func (s *server) work(c *call) error {
	w := remote.Worker{
		Target: remote.Target{Queue: c.one("queue"), Pool: c.query.Get("pool")}, ID: cmp.Or(c.query.Get("worker"), rand.Text()),
		Concurrency: cmp.Or(c.number("concurrency", 1, link.MaxConcurrency), link.MaxConcurrency),
		Slots:       cmp.Or(c.number("slots", 1, link.MaxConcurrency), link.MaxConcurrency),
		Check:       func(queues ...string) error { return c.caller.Check(auth.Work, queues...) },
		CheckJobs:   c.mayFollow,
		Token:       c.caller.Name(),
		Draining:    s.Stopping,
	}
	switch {
	case c.bad != nil:
		return c.bad
	case (w.Target.Queue == "") == (w.Target.Pool == ""):
		return invalid("give either queue or pool")
	case len(w.ID) > maxWorkerID:
		return invalid("worker has %d bytes: use at most %d", len(w.ID), maxWorkerID)
	case !strings.EqualFold(c.r.Header.Get("Upgrade"), "websocket"):
		return invalid("this route is a WebSocket, for `jobd work`: a proxy in front has to pass the Upgrade header on")
	case c.r.Header.Get("Sec-WebSocket-Protocol") != link.Subprotocol:
		return invalid("this jobd speaks the subprotocol %s: run the same release of `jobd work`", link.Subprotocol)
	}
	w.Fields = []zap.Field{zap.String("worker", w.ID), zap.String("address", c.r.RemoteAddr), zap.String("token", c.caller.Name())}
	w.ID = c.caller.Name() + "/" + w.ID // No other token can then use up its concurrency.

	// A token learns nothing of a queue that it does not cover. A pool's queues are checked once they are known.
	if w.Target.Queue != "" {
		if err := w.Check(w.Target.Queue); err != nil {
			return err
		}
	}
	if err := s.Remote.CheckTarget(w.Target); err != nil {
		return notFound("%v", err)
	}
	err := s.Remote.Serve(c.ctx, w, func() (*websocket.Conn, error) {
		conn, err := websocket.Accept(c.w, c.r, &websocket.AcceptOptions{Subprotocols: []string{link.Subprotocol}})
		if err != nil {
			return nil, errAnswered
		}
		return conn, nil
	})
	switch {
	case errors.Is(err, errAnswered):
		return nil
	case errors.Is(err, remote.ErrBusy):
		return failf(http.StatusServiceUnavailable, "busy", "%v", err)
	}
	return err
}
