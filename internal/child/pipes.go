package child

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"jobd/internal/nonblock"
)

// maxBuffered is the most that an unprivileged process can make a pipe hold.
const maxBuffered = 1 << 20

// Pipes is jobd's side of a child's standard streams.
type Pipes struct {
	Stdin          *os.File
	Stdout, Stderr *Output
	childStdin     *os.File
}

// StartPiped is Start with new pipes in place of the spec's files. The caller
// must call Wait, and close the pipes.
func (s *Supervisor) StartPiped(spec Spec) (*Process, *Pipes, error) {
	var reads, writes [3]*os.File
	var err error
	for i := 0; i < len(reads) && err == nil; i++ {
		if reads[i], writes[i], err = pipe(i > 0); err != nil {
			err = fmt.Errorf("make a pipe for a child process: %w", err)
		}
	}
	pipes := &Pipes{Stdin: writes[0], Stdout: &Output{file: reads[1]}, Stderr: &Output{file: reads[2]}, childStdin: reads[0]}
	var p *Process
	if err == nil {
		spec.Stdin, spec.Stdout, spec.Stderr = reads[0], writes[1], writes[2]
		p, err = s.Start(spec)
	}
	_, _ = writes[1].Close(), writes[2].Close()
	if err != nil {
		pipes.Close()
		return nil, nil, err
	}
	return p, pipes, nil
}

// TryWrite writes as many of the bytes to the child's input as the pipe has room for.
func (p *Pipes) TryWrite(b []byte) (int, error) { return stream(p.Stdin).TryWrite(b) }

func stream(file *os.File) nonblock.Stream {
	conn, _ := file.SyscallConn() // It fails only for a nil file.
	return nonblock.Stream{Conn: conn}
}

// Finish is for when Wait has returned. It fails any write, and ends the outputs
// after what they hold, although a stray descendant may still have them open.
func (p *Pipes) Finish() {
	_ = p.Stdin.Close()
	past := time.Unix(1, 0)
	_, _ = p.Stdout.file.SetReadDeadline(past), p.Stderr.file.SetReadDeadline(past)
}

// Unread is how many bytes of its input the child never took. Call it once, after Finish.
func (p *Pipes) Unread() int64 {
	n, _ := io.Copy(io.Discard, p.childStdin)
	return n
}

// Close releases the pipes.
func (p *Pipes) Close() {
	for _, file := range []*os.File{p.Stdin, p.Stdout.file, p.Stderr.file, p.childStdin} {
		_ = file.Close()
	}
}

// Output reads a child's stdout or stderr.
type Output struct {
	file    *os.File
	drained int // bytes read since Finish
}

func (o *Output) Read(b []byte) (int, error) {
	n, err := stream(o.file).Read(b)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	conn, err := o.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	if err := conn.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), b) }); err != nil {
		return 0, err
	}
	if n <= 0 || o.drained >= maxBuffered {
		return 0, io.EOF
	}
	o.drained += n
	return n, nil
}
