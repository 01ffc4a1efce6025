package job

import (
	"errors"
	"fmt"
)

// ParseSignalName reads the JSON value that names a signal.
func ParseSignalName(value []byte) (string, error) {
	value, err := checkValue(value)
	if err != nil {
		return "", err
	}
	name, err := readName(value)
	if err == nil && name == "" {
		err = errors.New("a signal's name cannot be empty")
	}
	return name, err
}

// NewSignal returns the entry that sends a signal to the jobs with an id or a ref. The value is JSON, or nil.
func NewSignal(id, name string, value []byte) (*Job, error) {
	if name == "" {
		return nil, errors.New("a signal's name cannot be empty")
	}
	if value != nil {
		var err error
		if value, err = checkValue(value); err != nil {
			return nil, fmt.Errorf("the signal's value is refused: %w", err)
		}
	}
	return Parse((&Job{ID: id, Signal: name, Payload: value}).Encode())
}

// CheckSignal says why an entry with "signal" is not a signal.
func (j *Job) CheckSignal() error {
	switch {
	case j.ID == "":
		return errors.New(`"signal" needs "id": add the id or the ref of the job that waits`)
	case len(j.Payload) > MaxValue:
		return fmt.Errorf("a signal's value has at most %d MiB, and this has %d bytes: store the data elsewhere and pass its address", MaxValue>>20, len(j.Payload))
	case j.Payload != nil:
		if _, err := checkValue(j.Payload); err != nil {
			return err
		}
	}
	for _, field := range []struct {
		name  string
		given bool
	}{
		{"then", j.Then != nil}, {"children", j.Children != nil}, {"on_child_failure", j.OnChildFailure != ""}, {"unique", j.Unique != ""},
		{"debounce", j.Debounce != ""}, {"lock", j.Lock != ""}, {"cache", j.Cache != ""}, {"keep", j.Keep > 0}, {"timeout", j.Timeout > 0},
		{"workflow", j.Parent != nil || j.Wait != nil},
	} {
		if field.given {
			return fmt.Errorf(`an entry with "signal" is not a job, and cannot have %q: remove one of the two`, field.name)
		}
	}
	return nil
}

// A script puts a signal's value into the entry. It is wrapped in a list, since null would mean absent.
func readSignalled(list []byte) ([]byte, error) {
	if list[0] == '[' {
		if value, err := checkValue(list[1 : len(list)-1]); err == nil {
			return value, nil
		}
	}
	return nil, errors.New("jobd writes this field: leave it out")
}

func appendSignalled(dst, value []byte) []byte {
	if value == nil {
		return dst
	}
	return append(append(append(dst, '['), value...), ']')
}
