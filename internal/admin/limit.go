package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"jobd/internal/job"
	"jobd/internal/limit/ratelimit"
	"jobd/internal/store"
)

// Allowance is a limiter's answer to one caller.
type Allowance struct {
	Name      string `json:"name"`
	Rate      string `json:"rate"`
	Allowed   bool   `json:"allowed"`
	Remaining int    `json:"remaining"`
	// RetryAfterSeconds is the time until there is room, if none remains.
	RetryAfterSeconds float64 `json:"retry_after_seconds"`
}

// RetryAfter is RetryAfterSeconds as a duration.
func (a Allowance) RetryAfter() time.Duration {
	return time.Duration(a.RetryAfterSeconds * float64(time.Second))
}

// Limiter is a rate on a name, for callers other than queues.
type Limiter struct {
	name    string
	rate    ratelimit.Rate
	limiter *ratelimit.Limiter
}

// NewLimiter refuses a window that differs from the one that a queue gives the name:
// even a look through a shorter window would erase admissions that the longer one counts.
func NewLimiter(db *store.Store, name string, rate ratelimit.Rate, queues map[string]Limits) (*Limiter, error) {
	for _, q := range slices.Sorted(maps.Keys(queues)) {
		if l := queues[q]; l.RateName == name && l.Rate.Window != rate.Window {
			return nil, fmt.Errorf("the window of %s differs from that of %s, which queue %s gives the name %q: use a window of %s, or another name",
				rate, l.Rate, q, name, job.FormatDuration(l.Rate.Window))
		}
	}
	return &Limiter{name, rate, ratelimit.New(db.Client(), db.Prefix(), name, rate)}, nil
}

// ResetLimiter forgets a name's admissions, whatever its rate.
func ResetLimiter(ctx context.Context, db *store.Store, name string) error {
	return ratelimit.New(db.Client(), db.Prefix(), name, ratelimit.Rate{}).Reset(ctx)
}

// Peek reports whether Take would be allowed, and uses nothing.
func (l *Limiter) Peek(ctx context.Context) (Allowance, error) {
	d, err := l.limiter.Take(ctx)
	return l.allowance(d, d.Remaining > 0), err
}

// Take asks for one admission, and waits up to patience for room.
func (l *Limiter) Take(ctx context.Context, patience time.Duration) (Allowance, error) {
	token := job.NewRef()
	var d ratelimit.Decision
	allowed, err := persist(ctx, patience, func() (_ bool, pause time.Duration, err error) {
		d, err = l.limiter.Take(ctx, token)
		return d.Admitted > 0, min(d.RetryAfter, time.Second), err // a reset makes room early
	})
	return l.allowance(d, allowed), err
}

func (l *Limiter) allowance(d ratelimit.Decision, allowed bool) Allowance {
	return Allowance{l.name, l.rate.String(), allowed, d.Remaining, d.RetryAfter.Seconds()}
}
