package job

import (
	"bytes"
	"encoding/json"
	"errors"
)

// IsJSON is json.Valid, and several times as fast.
func IsJSON(text []byte) bool {
	valid, _ := scanWhole(text)
	return valid
}

// Compact returns JSON without its white space, and false for any other text. What it returns may be a part of the text.
func Compact(text []byte) ([]byte, bool) {
	text = bytes.Trim(text, " \t\r\n")
	valid, spaced := scanWhole(text)
	if !valid || !spaced {
		return text, valid
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, text) // cannot fail: the scanner has checked it
	return compact.Bytes(), true
}

// scanWhole also reports whether there may be white space outside the strings.
func scanWhole(text []byte) (valid, spaced bool) {
	s := scanner{data: text}
	s.space()
	err := s.value(0)
	if errors.Is(err, errTooDeep) {
		return json.Valid(text), true
	}
	s.space()
	return err == nil && s.pos == len(text), s.spaced
}
