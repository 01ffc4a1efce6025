// Package protocol reads what a handler says: its reports on a job, and its answer. Every kind of
// handler speaks these lines, a worker for many jobs and a command or a URL for one.
package protocol

import (
	"bytes"
	"errors"
	"io"

	"jobd/internal/handler"
)

const (
	// MaxLine is the longest line that is read whole.
	MaxLine = 16 << 20

	readSize = 32 << 10
	tailSize = 2 * handler.MaxError
)

// Line is one line of a handler's output, without its newline.
type Line struct {
	// Head is the line, or the start of one that is over the limit. Only that kind has a Tail, which is its end.
	Head, Tail []byte
	// Unfinished says that the output ended with no newline.
	Unfinished bool

	outline []byte // of a line with a Tail
}

// ReadLines calls line for each line of r, and flush after the lines of each read. A line's
// bytes are valid only during the call. An error other than io.EOF drops the line that it cuts short.
func ReadLines(r io.Reader, limit int, line func(Line), flush func()) error {
	buffer := make([]byte, min(readSize, limit))
	spanning := lineBuffer{limit: limit}
	for {
		n, err := r.Read(buffer)
		for rest := buffer[:n]; len(rest) > 0; {
			part, after, whole := bytes.Cut(rest, []byte("\n"))
			rest = after
			if whole && spanning.empty() {
				line(Line{Head: part})
			} else if spanning.add(part); whole {
				line(spanning.take())
			}
		}
		ended := errors.Is(err, io.EOF)
		if ended && !spanning.empty() {
			last := spanning.take()
			last.Unfinished = true
			line(last)
		}
		flush()
		if ended {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// lineBuffer puts a line together from parts, in memory that the limit bounds.
type lineBuffer struct {
	limit      int
	head, tail []byte
	outline    outline
}

func (b *lineBuffer) empty() bool { return b.head == nil }

func (b *lineBuffer) add(part []byte) {
	fits := min(len(part), b.limit-len(b.head))
	if need := len(b.head) + fits; need > cap(b.head) {
		// Doubling leaves a quarter of the garbage that append would.
		b.head = append(make([]byte, 0, min(max(need, 2*cap(b.head)), b.limit)), b.head...)
	}
	b.head = append(b.head, part[:fits]...)
	if fits == len(part) {
		return
	}
	if b.tail == nil {
		b.tail = bytes.Clone(last(b.head, tailSize))
		b.outline.add(b.head)
	}
	b.outline.add(part[fits:])
	b.tail = last(append(b.tail, part[fits:]...), tailSize)
}

// take returns the line, and keeps none of its memory.
func (b *lineBuffer) take() Line {
	line := Line{Head: b.head, Tail: b.tail, outline: b.outline.text}
	*b = lineBuffer{limit: b.limit}
	return line
}

func last(text []byte, n int) []byte { return text[max(0, len(text)-n):] }
