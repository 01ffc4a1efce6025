package redistest

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// frame is one RESP2 or RESP3 value.
type frame struct {
	raw  []byte   // exactly as it was sent
	args []string // its bulk strings, which for a command are the arguments
}

func readFrame(r *bufio.Reader) (frame, error) {
	var f frame
	for values := 1; values > 0; values-- {
		line, err := r.ReadBytes('\n')
		if err != nil {
			return f, err
		}
		f.raw = append(f.raw, line...)
		kind := line[0]
		if !strings.ContainsRune("$=!*~>%|", rune(kind)) {
			continue
		}
		n, err := strconv.Atoi(string(bytes.TrimSpace(line[1:])))
		if err != nil {
			return f, fmt.Errorf("length in %q: %w", line, err)
		}
		if n < 0 {
			continue
		}
		switch kind {
		case '*', '~', '>':
			values += n
		case '%':
			values += 2 * n
		case '|': // attributes, then the value that they describe
			values += 2*n + 1
		default:
			start := len(f.raw)
			f.raw = slices.Grow(f.raw, n+2)[:start+n+2]
			if _, err := io.ReadFull(r, f.raw[start:]); err != nil {
				return f, err
			}
			f.args = append(f.args, string(f.raw[start:start+n]))
		}
	}
	return f, nil
}

// is reports whether the frame starts with any of the prefixes.
func (f frame) is(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return bytes.HasPrefix(f.raw, []byte(p)) })
}

// didNothing reports whether a reply is nil or NOSCRIPT.
func (f frame) didNothing() bool { return f.is("_", "$-1", "*-1", "-NOSCRIPT") }
