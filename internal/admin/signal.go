package admin

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"jobd/internal/job"
)

// ErrLargeValue means that a signal's value is over the limit.
var ErrLargeValue = fmt.Errorf("over a signal's limit of %d MiB: store the data elsewhere and pass its address", job.MaxValue>>20)

// NewSignal checks what an operator or a producer has given, and returns the entry to enqueue. An empty value is null.
func NewSignal(id, name string, value []byte) (*job.Job, error) {
	if !utf8.ValidString(id) || !utf8.ValidString(name) {
		return nil, errors.New("the job's id and the signal's name have to be UTF-8 text")
	}
	var err error
	switch value = bytes.Trim(bytes.TrimPrefix(value, []byte("\ufeff")), " \t\r\n"); {
	case len(value) > job.MaxValue:
		err = ErrLargeValue
	case len(value) == 0:
		value = nil
	default:
		value, err = ParsePayload(value)
	}
	if err != nil {
		return nil, fmt.Errorf("the value is %w", err)
	}
	return job.NewSignal(id, name, value)
}
