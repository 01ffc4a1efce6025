// Package ratelimit is an exact sliding-window limiter that any client can share:
// the sorted set ratelimit:NAME has one member for each admission, scored by its Unix time.
package ratelimit

import (
	"context"
	"embed"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
	"jobd/internal/store/script"
)

// Bounds on a rate. Redis keeps a member for each admission in the window.
const (
	MaxLimit  = 10_000_000
	maxWindow = 366 * 24 * time.Hour
)

// Rate is at most Limit admissions in any Window. The zero Rate is no limit.
type Rate struct {
	Limit  int
	Window time.Duration
}

var units = map[string]string{"sec": "1s", "second": "1s", "min": "1m", "minute": "1m", "hour": "1h", "day": "1d"}

// ParseRate reads a rate such as 60/1m or 5/minute.
func ParseRate(text string) (Rate, error) {
	count, period, _ := strings.Cut(text, "/")
	count, period = strings.TrimSpace(count), strings.TrimSpace(period)
	if unit, ok := units[period]; ok {
		period = unit
	} else if strings.Trim(period, "smhd") == "" && period != "" {
		period = "1" + period
	}
	limit, err := strconv.Atoi(count)
	window, failure := job.ParseDuration(period)
	switch {
	case err != nil || failure != nil:
		return Rate{}, fmt.Errorf("%.40q is not a rate: write a count and a window, such as 60/1m", text)
	case limit < 1 || limit > MaxLimit:
		return Rate{}, fmt.Errorf("the count in %.40q is out of range: use 1 to %d", text, MaxLimit)
	case window < time.Millisecond || window > maxWindow:
		return Rate{}, fmt.Errorf("the window in %.40q is out of range: use 1ms to 366d", text)
	}
	return Rate{limit, window}, nil
}

func (r Rate) String() string { return fmt.Sprintf("%d/%s", r.Limit, job.FormatDuration(r.Window)) }

//go:embed lua
var sources embed.FS

var takeScript = script.Load("take", sources)

// Limiter is a rate on one name.
type Limiter struct {
	client redis.Cmdable
	key    string
	rate   Rate
}

// New names a limiter. All users of a name have to agree on the window.
func New(client redis.Cmdable, prefix, name string, rate Rate) *Limiter {
	return &Limiter{client, prefix + "ratelimit:" + name, rate}
}

// Decision is the limiter's answer.
type Decision struct {
	// Admitted is how many of the tokens, from the first, were let through.
	Admitted  int
	Remaining int
	// RetryAfter is the time until there is room again, if there is none.
	RetryAfter time.Duration
}

// Take admits as many of up to 1,000 unique tokens as the window has room for.
// Refusals use no budget, a repeat uses no more, and without tokens it only looks.
func (l *Limiter) Take(ctx context.Context, tokens ...string) (Decision, error) {
	a := struct {
		Limit  int      `msgpack:"limit"`
		Window int64    `msgpack:"window_us"`
		Tokens []string `msgpack:"tokens,omitempty"`
	}{l.rate.Limit, l.rate.Window.Microseconds(), tokens}
	var r struct {
		Admitted   int   `msgpack:"admitted"`
		Remaining  int   `msgpack:"remaining"`
		RetryAfter int64 `msgpack:"retry_after_us"`
	}
	if _, err := takeScript.Run(ctx, l.client, []string{l.key}, a, &r); err != nil {
		return Decision{}, fmt.Errorf("%s: %w", l.key, err)
	}
	return Decision{r.Admitted, r.Remaining, time.Duration(r.RetryAfter) * time.Microsecond}, nil
}

// Refund returns admissions that were not used.
func (l *Limiter) Refund(ctx context.Context, tokens ...string) error {
	return l.client.ZRem(ctx, l.key, tokens).Err()
}

// Reset forgets every admission.
func (l *Limiter) Reset(ctx context.Context) error { return l.client.Unlink(ctx, l.key).Err() }
