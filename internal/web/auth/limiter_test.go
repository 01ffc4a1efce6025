package auth

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestALockoutFromBeforeAStepBackLastsOneWindow(t *testing.T) {
	l, now := newLimiter(), time.Now()
	for range clientFailures {
		l.judge(attempt{}, now.Add(2*time.Hour))
	}
	wait, _ := l.judge(attempt{right: true}, now)
	require.Equal(t, window, wait)
	wait, _ = l.judge(attempt{right: true}, now.Add(window))
	require.Zero(t, wait)
}
