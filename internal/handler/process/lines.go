package process

import (
	"bytes"
	"io"

	"jobd/internal/handler"
)

const (
	readSize = 32 << 10
	tailSize = 2 * handler.MaxError
)

// readLines calls line for each line of r, and flush after the lines of each read.
// Of a line longer than limit, head is the start and tail is the end; otherwise
// tail is nil. Both are valid only during the call.
func readLines(r io.Reader, limit int, line func(head, tail []byte), flush func()) {
	buffer := make([]byte, min(readSize, limit))
	var head, tail []byte // of a line that spans reads
	for {
		n, err := r.Read(buffer)
		for rest := buffer[:n]; len(rest) > 0; {
			part, after, whole := bytes.Cut(rest, []byte("\n"))
			rest = after
			if whole && head == nil {
				line(part, nil)
				continue
			}
			fits := min(len(part), limit-len(head))
			head = append(head, part[:fits]...)
			if fits < len(part) {
				if tail == nil {
					tail = bytes.Clone(head[max(0, len(head)-tailSize):])
				}
				tail = append(tail, part[fits:]...)
				tail = tail[max(0, len(tail)-tailSize):]
			}
			if whole {
				line(head, tail)
				head, tail = nil, nil
			}
		}
		if err != nil && head != nil {
			line(head, tail)
		}
		flush()
		if err != nil {
			return
		}
	}
}
