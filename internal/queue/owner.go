package queue

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"jobd/internal/job"
)

// ErrFenced means that the owner was reaped: its jobs are no longer its own.
var ErrFenced = errors.New("this instance's jobs were handed to others")

var errStale = errors.New("the processing list is not as this instance left it")

// Claim is an entry in an owner's processing list.
type Claim struct {
	// Entry is the stamped entry, for job.Read. It is read-only.
	Entry []byte
	// Note is the caller's, to tell its claims apart.
	Note any

	settlement *Settlement
	gone       bool
	fromLane   bool // it may hold a key's slot
	computing  bool // it may hold a cache key
}

// Ticket tells this claim from every other, also of the same job.
func (c *Claim) Ticket() string { return job.Ticket(c.Entry) }

// Owner is one instance's hold on one queue. It mirrors the instance's processing
// list, and after any call that leaves a doubt it reads the list again.
// One goroutine uses it.
type Owner struct {
	queue *Queue
	name  string

	held    []*Claim // in the list's order, oldest first
	pending int      // how many of them have a settlement

	sent      int // the number of the last call that was sent
	confirmed int // the number that Redis has, or 0 if that is in doubt
	joined    bool

	maxRunning int
	rules      string
}

// Exchange is what one call to Redis did.
type Exchange struct {
	Now time.Time
	// Settled claims have left the list.
	Settled []*Claim
	// Claimed are new, oldest first.
	Claimed []*Claim
	// Found are in the list without the owner having known: their reply was lost,
	// or Redis lost their settlement. They are owned like any claim.
	Found []*Claim
	// Lost are unsettled claims that Redis no longer has, as after a failover.
	// Settling them does nothing.
	Lost []*Claim
	// Drained means that no job was left waiting.
	Drained bool
	// Paused means that the queue is, and Full that the fleet runs max_running jobs.
	Paused, Full bool
	// Turn is when a lane may next yield a job. It is zero if no lane has any.
	Turn time.Time
	// Synced means that the call only cleared up a doubt: it settled and claimed nothing itself.
	Synced bool
}

// Owner returns the hold of the named instance. The name must have a lease.
func (q *Queue) Owner(name string) *Owner { return &Owner{queue: q, name: name} }

// Held is how many claims are in the list, settled or not.
func (o *Owner) Held() int { return len(o.held) }

// Busy reports whether the owner has something to tell or to ask Redis.
func (o *Owner) Busy() bool { return o.pending > 0 || o.confirmed == 0 }

// Settle notes what is to become of a claim. A later Exchange carries it out.
func (o *Owner) Settle(c *Claim, s *Settlement) {
	if !c.gone {
		c.settlement = s
		o.pending++
	}
}

// Exchange carries out a batch of settlements and claims up to want jobs. After
// an error, call it again: nothing is lost or done twice.
func (o *Owner) Exchange(ctx context.Context, want int) (Exchange, error) {
	if o.confirmed == 0 {
		return o.sync(ctx)
	}
	previous := o.confirmed
	o.sent, o.confirmed = o.sent+1, 0
	a, settled := o.appendSettlements(args{o.name, previous, o.sent, want, job.NewRef(), o.maxRunning, o.rules})
	r, err := o.call(o.queue.call(ctx, exchangeScript, a...))
	if errors.Is(err, errStale) {
		return o.sync(ctx)
	}
	if err != nil {
		return Exchange{}, err
	}
	o.confirmed = o.sent

	for _, c := range settled {
		c.gone = true
	}
	o.held = slices.DeleteFunc(o.held, func(c *Claim) bool { return c.gone })
	o.pending -= len(settled)

	x := Exchange{Now: r.time(1), Settled: settled, Drained: r.int(2) == 0, Paused: r.text(4) == "paused", Full: r.text(4) == "full"}
	if r.int(5) > 0 {
		x.Turn = r.time(5)
	}
	entries := r.list(3)
	// A call claims from the lanes or from the queue, and only a lane's ticket has a dot.
	fromLane := len(entries) > 0 && strings.Contains(job.Ticket(entries.bytes(0)), ".")
	x.Claimed = make([]*Claim, len(entries))
	for i := range entries {
		x.Claimed[i] = &Claim{Entry: entries.bytes(i), fromLane: fromLane}
	}
	o.held = append(o.held, x.Claimed...)
	return x, nil
}

// appendSettlements adds as many settlements as fit in one call.
func (o *Owner) appendSettlements(a args) (args, []*Claim) {
	settled := make([]*Claim, 0, min(o.pending, MaxBatch))
	b := batch{owner: o, now: o.queue.Now()}
	b.events, b.text = make([]any, 0, 2*cap(settled)), make([]byte, 0, 128*cap(settled))
	for i, c := range o.held {
		if len(settled) == cap(settled) || b.size >= MaxBatchBytes {
			break
		}
		if c.settlement != nil {
			b.add(c, i)
			settled = append(settled, c)
		}
	}
	return b.appendTo(a), settled
}

// sync voids the calls that are in doubt and compares the list with what the owner believes.
func (o *Owner) sync(ctx context.Context) (Exchange, error) {
	if !o.joined {
		if err := o.queue.Remember(ctx); err != nil {
			return Exchange{}, err
		}
	}
	o.sent++
	x := Exchange{Synced: true}
	var entries [][]byte
	for more := true; more; {
		r, err := o.queue.call(ctx, syncScript, o.name, o.sent, !o.joined, len(entries))
		if err == nil && !o.joined && r.text(0) == "stale" {
			// The instance has served this queue before, and could not remove its mark.
			o.sent = r.int(1)
			return o.sync(ctx)
		}
		if r, err = o.call(r, err); err != nil {
			return Exchange{}, err
		}
		o.joined, x.Now = true, r.time(1)
		page := r.list(3)
		for i := range page {
			entries = append(entries, page.bytes(i))
		}
		more = len(entries) < r.int(2)
	}

	known := make(map[string]*Claim, len(o.held))
	for _, c := range o.held {
		known[c.Ticket()], c.gone = c, true
	}
	held := make([]*Claim, len(entries))
	for i, entry := range entries {
		c := known[job.Ticket(entry)]
		if c == nil || !c.gone {
			c = &Claim{Entry: entry, fromLane: true, computing: true}
			x.Found = append(x.Found, c)
		}
		held[i], c.gone = c, false
	}
	for _, c := range o.held {
		switch {
		case c.gone && c.settlement != nil:
			x.Settled = append(x.Settled, c)
			o.pending--
		case c.gone:
			x.Lost = append(x.Lost, c)
		}
	}
	o.held, o.confirmed = held, o.sent
	return x, nil
}

// call reads the status that exchange, sync and admit begin their reply with.
func (o *Owner) call(r reply, err error) (reply, error) {
	if err != nil {
		return nil, err
	}
	switch r.text(0) {
	case "fenced":
		return nil, ErrFenced
	case "stale":
		return nil, errStale
	}
	o.queue.clock.observe(r.time(1))
	return r, nil
}
