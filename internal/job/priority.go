package job

import (
	"fmt"
	"strings"
)

// MaxPriority is the highest priority, and its negative the lowest.
const MaxPriority = 100

// ParsePriority reads a whole number from -MaxPriority to MaxPriority.
func ParsePriority(text string) (int, error) {
	digits, negative := strings.CutPrefix(strings.TrimSpace(text), "-")
	if !negative {
		digits = strings.TrimPrefix(digits, "+")
	}
	whole, nanos, ok := decimal(digits)
	if !ok || nanos != 0 || whole > MaxPriority {
		return 0, fmt.Errorf("%s is not a priority: write a whole number from -%d to %[2]d, where the highest starts first", quote(text), MaxPriority)
	}
	if negative {
		whole = -whole
	}
	return int(whole), nil
}

func readPriority(j *Job, value []byte) (err error) {
	j.Priority, err = ParsePriority(scalar(value))
	j.ownPriority = true
	return err
}

// appendPriority writes a 0 only for a job that has yet to inherit, and must not.
func appendPriority(dst []byte, j *Job) []byte {
	if j.Priority == 0 && j.ownPriority && j.stage > 0 {
		return append(dst, '0')
	}
	return appendNumber(dst, int64(j.Priority))
}
