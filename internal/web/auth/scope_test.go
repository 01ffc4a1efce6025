package auth

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOneTokenEarnsNoGuessesAtAnother(t *testing.T) {
	l, now := newLimiter(), time.Now()
	wait := func(secret string, right bool) time.Duration {
		wait, _ := l.judge(attempt{kind: byBearer, secret: secret, right: right}, now)
		return wait
	}
	assert.Zero(t, wait("own", true))
	for range clientFailures {
		wait("guess", false)
	}
	assert.Positive(t, wait("main", true))
	assert.Zero(t, wait("own", true))
}
