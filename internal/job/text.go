package job

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxQueueName = 128

// The classes of a byte. One that is special may need an escape in JSON.
const (
	special = iota
	ordinary
	inWord
)

var classOf = func() (classes [256]uint8) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		switch lower := c | 0x20; {
		case lower >= 'a' && lower <= 'z', c >= '0' && c <= '9', c == '_', c == '-', c == '.':
			classes[c] = inWord
		case c != '"' && c != '\\':
			classes[c] = ordinary
		}
	}
	return classes
}()

// AppendString appends s as a JSON string, without HTML escaping. A byte that is
// not UTF-8 becomes U+FFFD. Characters that some line readers take for the end of
// a line (U+0085, U+2028, U+2029) are escaped.
func AppendString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	plain := 0 // Most names need no escape, and are copied in one piece.
	for plain < len(s) && classOf[s[plain]] != special {
		plain++
	}
	dst = append(append(dst, '"'), s[:plain]...)
	for _, r := range s[plain:] {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case r < ' ' || r == '\u0085' || r == '\u2028' || r == '\u2029':
			dst = append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// CheckQueueName says why name cannot be a queue's.
func CheckQueueName(name string) error {
	if !isWord(name, maxQueueName) {
		return fmt.Errorf(`%s is not a queue name: use 1 to %d letters, digits, "_", "-" or "."`, quote(name), maxQueueName)
	}
	return nil
}

// isWord reports whether s is 1 to limit characters of the alphabet that queue
// names and tickets share, which is safe in a key and needs no escaping in JSON.
func isWord[T string | []byte](s T, limit int) bool {
	if len(s) == 0 || len(s) > limit {
		return false
	}
	for i := range len(s) {
		if classOf[s[i]] != inWord {
			return false
		}
	}
	return true
}

// quote shows a user's text in an error.
func quote(s string) string { return strconv.Quote(shorten(s)) }

// shorten cuts a value down to what an error needs to identify it.
func shorten(s string) string {
	const limit = 48
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}
