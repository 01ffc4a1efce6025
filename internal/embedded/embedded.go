// Package embedded runs a private Redis on loopback for one daemon.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"jobd/internal/nap"
	"jobd/internal/redisconn"
)

const (
	minRestartDelay = 50 * time.Millisecond
	maxRestartDelay = 5 * time.Second
)

// Options places the server.
type Options struct {
	Port int
	Dir  string
	Log  *zap.Logger
}

// Server is a running Redis that is restarted whenever it dies.
type Server struct {
	opts   Options
	binary string
	cancel context.CancelFunc
	done   chan struct{}
}

// URL is where the server on port is reached.
func URL(port int) string { return "redis://" + address(port) }

func address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// Start returns once Redis answers and has loaded its data. The context bounds only
// the start: the server outlives it, until Stop, so that the daemon can drain first.
func Start(ctx context.Context, opts Options) (*Server, error) {
	if opts.Log == nil {
		opts.Log = zap.NewNop()
	}
	binary, err := findBinary()
	if err != nil {
		return nil, err
	}
	release, err := claimDir(ctx, opts.Dir, opts.Log)
	if err != nil {
		return nil, err
	}
	s := &Server{opts: opts, binary: binary, done: make(chan struct{})}
	p, err := s.launch(ctx)
	if err != nil {
		release()
		return nil, err
	}
	ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(s.done)
		defer release()
		s.supervise(ctx, p)
	}()
	return s, nil
}

// Stop has Redis write out its data and exit, and waits for that. It may be called again.
func (s *Server) Stop() {
	s.cancel()
	<-s.done
}

func (s *Server) supervise(ctx context.Context, p *process) {
	delay := minRestartDelay
	for {
		started := time.Now()
		select {
		case <-ctx.Done():
			p.stop(s.opts.Log)
			return
		case <-p.exited:
		}
		s.opts.Log.Error("the embedded Redis exited; restarting it", zap.Stringer("status", p.cmd.ProcessState))
		if time.Since(started) > maxRestartDelay {
			delay = minRestartDelay
		}
		for p = nil; p == nil; delay = min(2*delay, maxRestartDelay) {
			if !nap.For(ctx, delay) {
				return
			}
			var err error
			if p, err = s.launch(ctx); err != nil && ctx.Err() == nil {
				s.opts.Log.Error("cannot restart the embedded Redis; still trying", zap.Error(err))
			}
		}
	}
}

func findBinary() (string, error) {
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("`redis: embedded` needs redis-server or valkey-server on the PATH: install one with " +
		"`sudo apt-get install redis-server`, `sudo dnf install valkey`, `apk add redis` or `brew install redis`")
}

// ErrForeign marks a server that answers on the embedded port but is not the one for
// this data directory.
var ErrForeign = errors.New("the server on the embedded port is not this configuration's Redis")

// Verify checks that client reaches the Redis that keeps its data in dir, so that a
// command never writes to another project's. If nothing answers, the error is the
// client's own; otherwise it wraps ErrForeign.
func Verify(ctx context.Context, client redis.UniversalClient, dir string) error {
	const fix = "stop that server, or set embedded.port to a free port"
	reply, err := client.ConfigGet(ctx, "dir").Result()
	if _, refused := errors.AsType[redis.Error](err); refused && !redis.IsLoadingError(err) && !redis.HasErrorPrefix(err, "BUSY") {
		return fmt.Errorf("%w (it answered %q): %s", ErrForeign, err.Error(), fix)
	}
	if err != nil {
		return err
	}
	ours, ourErr := os.Stat(dir)
	theirs, theirErr := os.Stat(reply["dir"])
	if ourErr != nil || theirErr != nil || !os.SameFile(ours, theirs) {
		return fmt.Errorf("%w (its data is in %s, not %s): %s", ErrForeign, reply["dir"], dir, fix)
	}
	return nil
}

// withServer runs do on a fresh connection to port, if dir's Redis is there.
func withServer(ctx context.Context, port int, dir string, do func(context.Context, redis.UniversalClient) error) error {
	target, err := redisconn.Parse(URL(port))
	if err != nil {
		return err
	}
	client := target.Single()
	defer func() { _ = client.Close() }()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := Verify(ctx, client, dir); err != nil {
		return err
	}
	return do(ctx, client)
}
