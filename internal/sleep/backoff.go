package sleep

import (
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Backoff returns pauses that double from first up to most. Every retry loop uses it.
// A caller that needs jitter sets RandomizationFactor.
func Backoff(first, most time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, MaxInterval: most, Multiplier: 2}
}
