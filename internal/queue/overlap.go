package queue

import (
	"context"
	"errors"
	"slices"
)

// A busy owner may have two exchanges out, so that Redis works on one while jobd works on the jobs of the other.
// The second names the first as the call before it. So it does nothing unless it runs right after that one, and it can
// name claims by the positions that they will have by then.

// maxOut is how many exchanges an owner may have out.
const maxOut = 2

// overlapped is an exchange that was begun with Begin, and has yet to be taken with Finish.
type overlapped struct {
	*exchangeCall
	// replied is closed once the call has ended. When the owner has taken its reply in, result and err are set.
	replied chan struct{}
	result  *Exchange
	err     error
}

// MayBegin reports whether an exchange may be begun. One that would follow another has to settle something,
// since two that are sent at the same moment could arrive in either order.
func (o *Owner) MayBegin() bool {
	if o.confirmed == 0 || o.writing > 0 || len(o.effects) > 0 {
		return false
	}
	return len(o.out) == 0 || len(o.out) < maxOut && o.out[0].result == nil && o.settled > o.leaving
}

// Begin is Exchange without the wait, for when MayBegin allows it. It calls replied, on another goroutine, once Finish
// would not have to wait for this exchange. Exchange must not be called until Finish has taken every one.
func (o *Owner) Begin(ctx context.Context, want int, replied func()) {
	previous := o.confirmed
	if len(o.out) > 0 {
		previous = o.sent
	}
	c := &overlapped{exchangeCall: o.newExchange(Request{Want: want}, previous), replied: make(chan struct{})}
	o.out = append(o.out, c)
	go func() {
		c.run(ctx, o.queue.Client())
		close(c.replied)
		replied()
	}()
}

// Out is how many exchanges have been begun and not finished, and how many jobs they may bring.
func (o *Owner) Out() (exchanges, wanted int) {
	for _, c := range o.out {
		wanted += c.args.Want
	}
	return len(o.out), wanted
}

// Replied reports whether Finish has an exchange to return at once.
func (o *Owner) Replied() bool {
	if len(o.out) == 0 {
		return false
	}
	select {
	case <-o.out[0].replied:
		return true
	default:
		return false
	}
}

// Finish waits for the oldest exchange that is out. If that has done nothing, or if it is in doubt what an earlier
// one did, the result is Synced and empty. The next call of Exchange then catches up.
func (o *Owner) Finish() (Exchange, error) {
	c := o.out[0]
	o.takeReply(c)
	o.out = slices.Delete(o.out, 0, 1)
	return *c.result, c.err
}

// awaitReplies makes the owner's number that of Redis's last call. Finish still returns the results.
func (o *Owner) awaitReplies() {
	for _, c := range o.out {
		o.takeReply(c)
	}
}

func (o *Owner) takeReply(c *overlapped) {
	if c.result != nil {
		return
	}
	<-c.replied
	c.result = &Exchange{Now: o.queue.Now(), Synced: true}
	o.unsend(c.exchangeCall)
	switch now, err := o.check(c.sent, c.reply.replyStatus, c.Err); {
	case errors.Is(err, errStale):
		// It may have overtaken the call before it. If the fault is any other, the next Exchange meets it too.
	case err != nil:
		o.confirmed, c.err = 0, err
	case o.confirmed == c.args.Previous:
		*c.result = o.carriedOut(c.exchangeCall, now)
	}
}
