package api

import (
	"errors"

	"jobd/internal/web/auth"
)

// need says why a route's caller may not use it, or nil. A route without one is closed.
type need func(*call) error

// onQueue needs the ability on the queue in the path.
func onQueue(can auth.Ability) need {
	return func(c *call) error { return c.caller.Check(can, c.r.PathValue("queue")) }
}

// onFleet needs the abilities on every queue.
func onFleet(can ...auth.Ability) need {
	return func(c *call) error { return c.caller.CheckAll(can...) }
}

// onSome needs the ability on any queue. The route's handler checks each queue that it touches.
func onSome(can auth.Ability) need {
	return func(c *call) error { return c.caller.Check(can) }
}

func anyToken(*call) error { return nil }

func (n need) check(c *call) error {
	if n == nil {
		return errors.New("this route does not say who may use it, so nobody may")
	}
	return n(c)
}
