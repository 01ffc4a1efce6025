package job

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth bounds the nesting of a field's value, and so the scanner's stack.
const maxDepth = 1000

var errTooDeep = fmt.Errorf("a value is nested more than %d deep: flatten it, or send it as a string", maxDepth)

// scanner checks JSON syntax and finds the bounds of values in a single pass,
// without allocating. Every job passes through it, and encoding/json takes
// longer to validate an entry than all of Parse may. It does not check UTF-8.
type scanner struct {
	data []byte
	pos  int
	base int // bytes of the entry that come before data, for errors
	// spaced says that it has passed white space.
	spaced bool
}

// visitor receives a member's name, with its quotes, and its value, both as written.
type visitor func(name, value []byte) error

// eachMember visits the members of an object that has been scanned before.
func eachMember(object []byte, visit visitor) error {
	s := scanner{data: object, pos: 1}
	return s.members(0, visit)
}

// members reads the rest of an object whose opening brace has been taken.
func (s *scanner) members(depth int, visit visitor) error {
	if s.next('}') {
		return nil
	}
	for {
		s.space()
		start := s.pos
		if !s.take('"') {
			return s.expected("a name in double quotes")
		}
		if err := s.text(); err != nil {
			return err
		}
		name := s.data[start:s.pos]
		if !s.next(':') {
			return s.expected(`":"`)
		}
		s.space()
		start = s.pos
		if err := s.value(depth); err != nil {
			return err
		}
		if visit != nil {
			// The capacity is cut so that an append to a payload cannot write to the entry.
			if err := visit(name, s.data[start:s.pos:s.pos]); err != nil {
				return err
			}
		}
		if s.next('}') {
			return nil
		}
		if !s.take(',') {
			return s.expected(`"," or "}"`)
		}
	}
}

func (s *scanner) elements(depth int) error {
	if s.next(']') {
		return nil
	}
	for {
		s.space()
		if err := s.value(depth); err != nil {
			return err
		}
		if s.next(']') {
			return nil
		}
		if !s.take(',') {
			return s.expected(`"," or "]"`)
		}
	}
}

func (s *scanner) value(depth int) error {
	switch c := s.peek(); {
	case c == '"':
		s.pos++
		return s.text()
	case c == '-' || isDigit(c):
		return s.number()
	case (c == '{' || c == '[') && depth == maxDepth:
		return errTooDeep
	case s.take('{'):
		return s.members(depth+1, nil)
	case s.take('['):
		return s.elements(depth + 1)
	case s.word("true") || s.word("false") || s.word("null"):
		return nil
	}
	return s.expected("a value")
}

// text reads the rest of a string whose opening quote has been taken.
func (s *scanner) text() error {
	for {
		data, i := s.data, s.pos
		for i+8 <= len(data) && isPlainText(binary.LittleEndian.Uint64(data[i:])) {
			i += 8
		}
		for i < len(data) && data[i] != '"' && data[i] != '\\' && data[i] >= ' ' {
			i++
		}
		s.pos = i
		switch {
		case s.take('"'):
			return nil
		case !s.take('\\'):
			return s.expected("a closing quote, or an escape for a control character")
		}
		switch s.peek() {
		case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
			s.pos++
		default:
			if _, ok := escapedRune(data[i:]); !ok {
				return s.expected(`an escape such as \\, \n or \u00e9`)
			}
			s.pos += len("u0000")
		}
	}
}

// isPlainText reports whether none of eight bytes is a quote, a backslash or a control character.
// A subtraction sets the high bit of a byte that was below what is taken from it.
func isPlainText(bytes uint64) bool {
	const ones, high = 0x0101010101010101, 0x8080808080808080
	quotes, backslashes := bytes^(ones*'"'), bytes^(ones*'\\')
	return ((quotes-ones)|(backslashes-ones)|(bytes-ones*' '))&^bytes&high == 0
}

func (s *scanner) number() error {
	s.take('-')
	ok := s.take('0') || s.digits()
	if ok && s.take('.') {
		ok = s.digits()
	}
	if ok && (s.take('e') || s.take('E')) {
		_ = s.take('+') || s.take('-')
		ok = s.digits()
	}
	if !ok {
		return s.expected("a digit")
	}
	return nil
}

func (s *scanner) digits() bool {
	start := s.pos
	for isDigit(s.peek()) {
		s.pos++
	}
	return s.pos > start
}

func (s *scanner) word(w string) bool {
	rest, ok := cut(s.data[s.pos:], w)
	s.pos = len(s.data) - len(rest)
	return ok
}

// peek gives 0 at the end, which is valid nowhere in JSON.
func (s *scanner) peek() byte {
	if s.pos < len(s.data) {
		return s.data[s.pos]
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

// next takes c after any white space.
func (s *scanner) next(c byte) bool {
	s.space()
	return s.take(c)
}

func (s *scanner) space() {
	for c := s.peek(); c == ' ' || c == '\n' || c == '\t' || c == '\r'; c = s.peek() {
		s.pos, s.spaced = s.pos+1, true
	}
}

// expected quotes one character only, because the place may be inside a payload.
func (s *scanner) expected(what string) error {
	if s.pos == len(s.data) {
		return fmt.Errorf("invalid JSON: the entry ends after %d bytes, before %s: push the whole object", s.base+s.pos, what)
	}
	found, _ := utf8.DecodeRune(s.data[s.pos:])
	return fmt.Errorf("invalid JSON at byte %d: found %q, expected %s", s.base+s.pos+1, found, what)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func cut(b []byte, prefix string) (rest []byte, found bool) {
	if len(b) < len(prefix) || string(b[:len(prefix)]) != prefix {
		return b, false
	}
	return b[len(prefix):], true
}

// unquote decodes a scanned string. The result may alias it. A lone surrogate
// becomes U+FFFD, so text that identifies something goes through exactText.
func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // cannot fail: the scanner has checked it
	return []byte(text)
}

// exactText is unquote, but refuses what would merge with another string.
func exactText(quoted []byte) ([]byte, error) {
	for rest := quoted; ; {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			return unquote(quoted), nil
		}
		r, _ := escapedRune(rest[i:])
		if !utf16.IsSurrogate(r) {
			rest = rest[i+2:]
			continue
		}
		if low, _ := escapedRune(rest[i+6:]); utf16.DecodeRune(r, low) == utf8.RuneError {
			return nil, errors.New(show(quoted) + " holds half of a surrogate pair: send whole Unicode characters")
		}
		rest = rest[i+12:]
	}
}

// escapedRune reads a \uXXXX at the start of b.
func escapedRune(b []byte) (rune, bool) {
	b, ok := cut(b, `\u`)
	if !ok || len(b) < 4 {
		return 0, false
	}
	n, err := strconv.ParseUint(string(b[:4]), 16, 16)
	return rune(n), err == nil
}

// oneLine removes the white space from a scanned value only if it has a line break.
func oneLine(value []byte) []byte {
	if bytes.IndexByte(value, '\n') < 0 && bytes.IndexByte(value, '\r') < 0 {
		return value
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // cannot fail: the scanner has checked it
	return compact.Bytes()
}
