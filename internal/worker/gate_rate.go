package worker

import (
	"context"
	"math"
	"time"

	"jobd/internal/limit/ratelimit"
	"jobd/internal/store"
)

// maxRateWait is the longest step in which a wait for the rate is taken, since someone may
// reset the limiter.
const maxRateWait = 5 * time.Second

// rateGate is what a loop knows of the queue's rate.
type rateGate struct {
	limiter *ratelimit.Limiter // nil without a rate
	left    int
	askAt   time.Time // when to look again, if none is left
	refunds []string
}

func (g *gates) applyPolicy() {
	g.rate.limiter, g.rate.left, g.rate.askAt = nil, 0, time.Time{}
	if p := g.policy; p.Rate.Limit > 0 {
		g.rate.limiter = ratelimit.New(g.queue.Client(), g.queue.Store().Prefix(), p.RateName, p.Rate)
	}
}

// rateLeft is how many jobs the rate last had room for.
func (g *gates) rateLeft() int {
	if g.rate.limiter == nil {
		return math.MaxInt
	}
	return g.rate.left
}

// rateAt is when askRate is due.
func (g *gates) rateAt() time.Time {
	if g.rateLeft() > 0 {
		return never
	}
	return g.rate.askAt
}

func (g *gates) takeRate(attempts []*attempt) []*attempt {
	if g.rate.limiter == nil || len(attempts) == 0 {
		return attempts
	}
	tokens := make([]string, len(attempts))
	for i, a := range attempts {
		tokens[i] = a.claim.Ticket()
	}
	admitted, known := g.askRate(tokens...)
	for _, a := range attempts[admitted:] {
		if !known {
			g.refund(a)
		}
		g.loop.settle(a, g.putBack(a))
	}
	return attempts[:admitted]
}

// askRate takes admissions for the tokens. Without any, it only looks.
func (g *gates) askRate(tokens ...string) (admitted int, known bool) {
	d, err := g.rate.limiter.Take(g.ctx, tokens...)
	if g.failed(err); err != nil {
		d.RetryAfter = time.Second
	}
	g.rate.left, g.rate.askAt = d.Remaining, time.Now().Add(min(d.RetryAfter, maxRateWait))
	return d.Admitted, err == nil
}

// refund returns the admission of a job that did not reach the handler.
func (g *gates) refund(a *attempt) {
	limiter := g.rate.limiter
	if limiter == nil {
		return
	}
	if g.rate.refunds = append(g.rate.refunds, a.claim.Ticket()); len(g.rate.refunds) > 1 {
		return // The errand is waiting already.
	}
	g.loop.later(func(ctx context.Context) error {
		err := limiter.Refund(ctx, g.rate.refunds...)
		if !store.Transient(err) {
			g.rate.refunds, g.rate.askAt = nil, time.Time{}
		}
		return err
	})
}
