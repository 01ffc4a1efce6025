// Package plaintext makes text fit to put before a person, in a terminal or on a page: safe, short and in plain words.
package plaintext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape spells out whatever could drive a terminal or reorder the text around it, except for the characters in keep.
func Escape(s, keep string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		char := s[:size]
		s = s[size:]
		unsafe := r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
		if unsafe && !strings.Contains(keep, char) {
			// DEL is the one character that valid JSON may hold and Go spells in a way that JSON does not.
			char = strings.Replace(strings.Trim(strconv.QuoteToASCII(char), `"`), `\x7f`, `\u007f`, 1)
		}
		b.WriteString(char)
	}
	return b.String()
}

// Clip keeps the first n characters of a text, and marks a cut.
func Clip(text string, n int) string {
	for i := range text {
		if n--; n < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

// ClipBytes keeps the whole characters in the first n bytes of a text, and marks a cut.
func ClipBytes(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "") + "…"
}

// Count gives "1 job" or "2 jobs".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
