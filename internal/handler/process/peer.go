package process

import (
	"io"
	"time"

	"go.uber.org/zap"

	"jobd/internal/child"
	"jobd/internal/handler"
	"jobd/internal/handler/protocol"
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
	stderr  chan string
}

// StartChild starts a worker, and logs its stderr. The caller must call Wait, and then Close.
func StartChild(s *child.Supervisor, spec child.Spec, log *zap.Logger) (*Child, error) {
	process, pipes, err := s.StartPiped(spec)
	if err != nil {
		return nil, err
	}
	c := &Child{Process: process, Log: log.With(zap.Int("pid", process.Pid())), pipes: pipes, stderr: make(chan string, 1)}
	go func() { c.stderr <- c.readStderr() }()
	return c, nil
}

func (c *Child) Read(b []byte) (int, error) { return c.pipes.Stdout.Read(b) }

func (c *Child) Write(b []byte) (int, error) {
	n, err := c.pipes.Stdin.Write(b)
	c.written += int64(n)
	return n, err
}

// EndInput implements Peer.
func (c *Child) EndInput() { _ = c.pipes.Stdin.Close() }

// Wait implements Peer.
func (c *Child) Wait() End {
	exit := c.Process.Wait()
	c.pipes.Finish()
	return End{Status: exit.String(), Stderr: <-c.stderr, Stopped: exit.Stopped}
}

// Taken implements Peer.
func (c *Child) Taken() int64 { return c.written - c.pipes.Unread() }

// Close releases the pipes.
func (c *Child) Close() { c.pipes.Close() }

// readStderr logs each line, and returns the last ones.
func (c *Child) readStderr() string {
	var last []byte
	_ = protocol.ReadLines(c.pipes.Stderr, handler.MaxError, func(line protocol.Line) {
		logLine(c.Log, "a worker wrote to stderr", line.Head)
		end := line.Head
		if line.Tail != nil {
			end = line.Tail
		}
		last = append(append(last, end...), '\n')
		last = last[max(0, len(last)-handler.MaxError):]
	}, func() {})
	return string(last)
}
