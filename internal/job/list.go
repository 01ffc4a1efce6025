package job

import (
	"errors"
	"iter"
)

// ErrListEnd means that a list has no closing bracket, or has something after it.
var ErrListEnd = errors.New(`the list has to end with "]"`)

// Entries yields each value of a JSON list that starts with its bracket. An error is the last that it yields.
func Entries(list []byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		s := scanner{data: list, pos: 1}
		for first := true; !s.next(']'); first = false {
			if s.pos == len(list) {
				yield(nil, ErrListEnd)
				return
			}
			if !first && !s.take(',') {
				yield(nil, s.expected(`"," or "]"`))
				return
			}
			s.space()
			start := s.pos
			// An entry's own braces do not count toward the depth of its fields.
			if err := s.value(-1); !yield(list[start:s.pos:s.pos], err) || err != nil {
				return
			}
		}
		if s.space(); s.pos < len(list) {
			yield(nil, ErrListEnd)
		}
	}
}
