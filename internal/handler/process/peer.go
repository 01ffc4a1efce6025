package process

import (
	"io"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"jobd/internal/child"
	"jobd/internal/handler"
)

// Peer is a worker's process, on this machine or at the end of a link. It is read as
// that process's stdout, and written as its stdin.
type Peer interface {
	io.ReadWriter
	// EndInput and Stop return at once. Stop sends TERM, and KILL after the grace.
	EndInput()
	Stop(grace time.Duration)
	// Wait returns when nothing more can be heard from the process. Writes then fail, and reads come to an end.
	Wait() End
	// Taken is how many bytes of its input the process may have read. Call it once, after Wait and the last write.
	Taken() int64
}

// End is how a worker's process ended.
type End struct {
	// Status is like "exit status 1", and Stderr is the last that it wrote there.
	Status, Stderr string
	// Stopped says that it was still running when it was told to stop.
	Stopped bool
	// GoneBy is set if the process was lost from sight. It may be at work until then.
	GoneBy time.Time
}

// Child is a Peer on this machine.
type Child struct {
	*child.Process
	// Log names the process.
	Log     *zap.Logger
	pipes   *child.Pipes
	written int64
	// given is how many bytes of input the process may have by now.
	given  atomic.Int64
	stderr *child.Follower
	tail   handler.Tail
}

// StartChild starts a worker. The caller must call FollowStderr before it uses the streams, and later Wait and then Close.
func StartChild(s *child.Supervisor, spec child.Spec, log *zap.Logger) (*Child, error) {
	process, pipes, err := s.StartPiped(spec)
	if err != nil {
		return nil, err
	}
	return &Child{Process: process, Log: log.With(zap.Int("pid", process.Pid())), pipes: pipes}, nil
}

// FollowStderr calls hear with what the process writes to stderr, and with how many bytes of input it had been given by then.
// What it has written before a line on stdout is heard before that line can be read.
func (c *Child) FollowStderr(hear func(text []byte, given int64)) {
	c.stderr = c.pipes.Stderr.Follow(stderrWriter{c, hear})
}

type stderrWriter struct {
	child *Child
	hear  func(text []byte, given int64)
}

func (w stderrWriter) Write(text []byte) (int, error) {
	w.hear(text, w.child.given.Load())
	return w.child.tail.Write(text)
}

func (c *Child) Read(b []byte) (int, error) { return c.stderr.Before(c.pipes.Stdout).Read(b) }

func (c *Child) Write(b []byte) (int, error) { return c.give(b, c.pipes.Stdin.Write) }

// TryWrite writes as many of the bytes as the pipe has room for. It leaves any error for Write to meet.
func (c *Child) TryWrite(b []byte) int {
	n, _ := c.give(b, c.pipes.TryWrite)
	return n
}

func (c *Child) give(b []byte, write func([]byte) (int, error)) (int, error) {
	c.stderr.CatchUp() // None of that is about the jobs in these bytes.
	c.given.Store(c.written + int64(len(b)))
	n, err := write(b)
	c.written += int64(n)
	return n, err
}

// EndInput implements Peer.
func (c *Child) EndInput() { _ = c.pipes.Stdin.Close() }

// Wait implements Peer.
func (c *Child) Wait() End {
	exit := c.Process.Wait()
	c.pipes.Finish()
	c.stderr.Wait()
	return End{Status: exit.String(), Stderr: c.tail.String(), Stopped: exit.Stopped}
}

// Taken implements Peer.
func (c *Child) Taken() int64 { return c.written - c.pipes.Unread() }

// Close releases the pipes.
func (c *Child) Close() { c.pipes.Close() }
