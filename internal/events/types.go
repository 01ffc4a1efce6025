package events

import (
	"fmt"
	"slices"
	"strings"
)

// Types lists every type of event: the outcomes, a signal's arrival, and then the operators' actions.
var Types = []string{
	"succeeded", "failed", "dead", "recovered", "cancelled", "expired", "duplicate", "replaced", "suspended",
	"signalled", "retried", "started", "edited", "requeued", "purged", "paused", "resumed", "cache_dropped",
}

// CheckType refuses a name that is not in Types.
func CheckType(name string) error {
	if slices.Contains(Types, name) {
		return nil
	}
	return fmt.Errorf("%.40q is not an event: choose from %s", name, strings.Join(Types, ", "))
}
