package api

import (
	"context"
	"math"
	"net/http"
	"strconv"

	"jobd/internal/admin"
	"jobd/internal/config"
	"jobd/internal/limit/ratelimit"
)

func (c *call) limiterName() string {
	name := c.r.PathValue("name")
	if len(name) > config.MaxRateName {
		c.reject("a limiter's name has at most %d bytes, and this has %d", config.MaxRateName, len(name))
	}
	return name
}

func (s *server) limiter(c *call) (*admin.Limiter, error) {
	name, rate := c.limiterName(), parsed(c, "rate", ratelimit.ParseRate)
	if !c.query.Has("rate") {
		c.reject("rate is missing: give one such as rate=5/1m")
	}
	if c.bad != nil {
		return nil, c.bad
	}
	l, err := admin.NewLimiter(s.Fleet.Store, name, rate, s.Fleet.Limits())
	if err != nil {
		return nil, invalid("%v", err)
	}
	return l, nil
}

func (s *server) peekLimit(c *call) error {
	l, err := s.limiter(c)
	if err != nil {
		return err
	}
	a, err := l.Peek(c.ctx)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, a)
}

func (s *server) takeLimit(c *call) error {
	wait := c.duration("wait", maxWait)
	l, err := s.limiter(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, wait+quickTime)
	defer cancel()
	if wait > 0 {
		if err := s.waits.enter(ctx, 0); err != nil {
			return err
		}
		defer s.waits.leave()
		var stop func()
		ctx, stop = s.untilShutdown(ctx)
		defer stop()
	}
	a, err := l.Take(ctx, wait)
	switch {
	case err != nil:
		return err
	case a.Allowed:
		return c.reply(http.StatusOK, a)
	}
	c.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(a.RetryAfterSeconds))))
	return c.reply(http.StatusTooManyRequests, struct {
		admin.Allowance
		*failure
	}{a, failf(http.StatusTooManyRequests, "rate_limited", "the rate of %s is spent: retry in %s", a.Rate, admin.FormatWait(a.RetryAfter()))})
}

func (s *server) resetLimit(c *call) error {
	name := c.limiterName()
	if c.bad != nil {
		return c.bad
	}
	if err := admin.ResetLimiter(c.ctx, s.Fleet.Store, name); err != nil {
		return err
	}
	return c.reply(http.StatusOK, map[string]any{"name": name, "reset": true})
}
