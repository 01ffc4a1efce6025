package cli

import (
	"testing"
	"time"
)

func TestATimeThatIsStillToComeIsNotCalledPast(t *testing.T) {
	now := time.Unix(1800000000, 0)
	for ahead, want := range map[time.Duration]string{
		-3 * time.Second:       "3s ago",
		2 * time.Millisecond:   "0s ago",
		995 * time.Millisecond: "in 1s",
		5 * time.Second:        "in 5s",
	} {
		if got := relative(now.Add(ahead), now); got != want {
			t.Errorf("a time %v ahead is written %q, want %q", ahead, got, want)
		}
	}
}
