package child

import (
	"errors"
	"io"
	"sync"
	"syscall"

	"jobd/internal/nonblock"
)

const (
	followSize = 4 << 10
	// usualPipe is what a pipe holds unless its writer has enlarged it.
	usualPipe = 64 << 10
)

// Follower copies an output to a writer as it comes. Whoever learns something from the child
// by another pipe can have it catch up first, and so see the two in the order in which they were written.
type Follower struct {
	conn syscall.RawConn
	to   io.Writer
	done chan struct{}

	mu     sync.Mutex
	buffer []byte
	ended  bool
}

// Follow takes over the reading of an output. The writer gets one call at a time, and its errors are ignored.
func (o *Output) Follow(to io.Writer) *Follower {
	conn, _ := o.file.SyscallConn() // It fails only for a nil file.
	f := &Follower{conn: conn, to: to, done: make(chan struct{}), buffer: make([]byte, followSize)}
	go f.run()
	return f
}

func (f *Follower) run() {
	defer close(f.done)
	ended := false
	read := func(fd uintptr) (ready bool) {
		f.mu.Lock()
		defer f.mu.Unlock()
		n := f.copyOnce(fd)
		ended = f.ended
		return n > 0 || ended
	}
	for !ended {
		if err := f.conn.Read(read); err != nil { // Pipes.Finish has been called.
			f.copyWaiting(maxBuffered)
			break
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended = true
}

// CatchUp returns once the writer has had what the child has written so far.
func (f *Follower) CatchUp() { f.copyWaiting(usualPipe) }

// copyWaiting stops at a limit, since a child may write as fast as this reads.
func (f *Follower) copyWaiting(limit int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = f.conn.Control(func(fd uintptr) { // A closed pipe has nothing more to give.
		for limit > 0 && f.copyOnce(fd) == followSize {
			limit -= followSize
		}
	})
}

// copyOnce needs the mutex. It does not wait for the child, and returns how many bytes there were.
func (f *Follower) copyOnce(fd uintptr) int {
	if f.ended {
		return 0
	}
	n, err := nonblock.Read(fd, f.buffer)
	if n <= 0 {
		f.ended = !errors.Is(err, syscall.EAGAIN)
		return 0
	}
	_, _ = f.to.Write(f.buffer[:n])
	return n
}

// Wait returns when the writer has had all of the output. Call it after Pipes.Finish.
func (f *Follower) Wait() { <-f.done }

// Before returns a reader of another of the child's outputs, which has the follower catch up before it gives any bytes.
func (f *Follower) Before(other io.Reader) io.Reader { return orderedReader{other, f} }

type orderedReader struct {
	io.Reader
	first *Follower
}

func (r orderedReader) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	r.first.CatchUp()
	return n, err
}
