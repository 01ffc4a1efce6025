package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/vmihailenco/msgpack/v5"

	"jobd/internal/job"
	"jobd/internal/store/script"
)

// maxSettleBytes is the size of the effects beyond which a call takes no further settlement.
const maxSettleBytes = 4 << 20

var exchangeScript = loadScript("exchange")

// Request is what an owner asks of an exchange, beside carrying out its settlements.
type Request struct {
	// Want is how many jobs to claim once every settlement is recorded. A settlement that
	// does not fit into this call still takes up one of them.
	Want int
	// Probe is the number of the probe that is wanted while the queue's breaker is open.
	Probe *int
	// Before are other calls to make first, in the same round trip.
	Before []*script.Call
}

// Probe says where a probe was taken from.
type Probe struct {
	Position int `msgpack:"position"` // among the call's claims, from 1
	// Index is where the job was in its list.
	Index int `msgpack:"index"`
	// Ordered says that the list is the lane of a key whose jobs start in order.
	Ordered bool `msgpack:"ordered"`
	// ForKey says that the key's own breaker is open.
	ForKey bool `msgpack:"for_key"`
}

// Exchange is what one call to Redis did, and what work it saw left in the queue.
type Exchange struct {
	Now time.Time
	// Synced means that the call only read the processing list again, and settled and claimed nothing.
	Synced bool

	// Settled claims have left the list.
	Settled []*Claim
	// Written are running, and all that was given to Write for them is in Redis.
	Written []*Claim
	// Claimed are new, oldest first.
	Claimed []*Claim
	// Found are in the list without the owner having known: their reply was lost,
	// or Redis lost their settlement. They are owned like any claim.
	Found []*Claim
	// Lost are unsettled claims that Redis no longer has, as after a failover.
	// Settling them does nothing.
	Lost []*Claim
	// Buried is the size of an oversized entry that went to the dead list unread, or 0.
	Buried int
	// Fault is why nothing could be claimed. The settlements stand.
	Fault error
	// Kept says that the call had records or transcripts to write, and KeepingFault why some of them are missing.
	Kept         bool
	KeepingFault error

	// Alone means that the call got all the jobs it wanted from the queue itself, and that nobody else has taken any since the last.
	Alone bool
	// Drained means that no job was left in the queue itself.
	Drained bool
	// Unread means that entries wait for Read, and Stopped that the claim has had to stop at one.
	Unread, Stopped bool
	// MayTake means that this owner's BLMOVE may take the queue's next entry. Others only look.
	MayTake bool
	// Paused means that the queue is paused, and Full that the fleet runs max_running jobs.
	Paused, Full bool
	// Hold is when a wait's hold on the queue ends. It is zero if there is none.
	Hold time.Time
	// Turn is when a lane may next yield a job. It is zero if no lane has any.
	Turn time.Time
	// Waiters means that jobs are parked, and MoreWoken that some of them can be claimed now.
	Waiters, MoreWoken bool
	// Expiry is when the next parked job expires. It is zero if none will.
	Expiry time.Time
}

type exchangeArgs struct {
	Owner         string             `msgpack:"owner"`
	Source        string             `msgpack:"source"`
	Previous      int                `msgpack:"previous"`
	Number        int                `msgpack:"number"`
	Effects       *effectList        `msgpack:"effects"`
	SettledOldest int                `msgpack:"settled_oldest"`
	SettledOthers []int              `msgpack:"settled_others,omitempty"`
	Want          int                `msgpack:"want"`
	Ticket        string             `msgpack:"ticket"`
	MaxRunning    int                `msgpack:"max_running,omitempty"`
	Rules         msgpack.RawMessage `msgpack:"rules,omitempty"`
	Probe         *int               `msgpack:"probe"`
	Keeping       *KeepingArgs       `msgpack:"keeping,omitempty"`
	Quiet         bool               `msgpack:"quiet,omitempty"`
}

// PackedSize is for script.Pack.
func (a *exchangeArgs) PackedSize() int {
	return 512 + (a.Effects.size-a.Effects.longs.Size-a.Effects.joined.size())*9/8 + len(a.Rules)
}

// Longs is for script.Run.
func (a *exchangeArgs) Longs() *script.Longs { return &a.Effects.longs }

type exchangeReply struct {
	replyStatus  `msgpack:",inline"`
	Waiting      int     `msgpack:"waiting"`
	Front        int64   `msgpack:"front"`
	Paused       bool    `msgpack:"paused"`
	Full         bool    `msgpack:"full"`
	Fault        string  `msgpack:"fault"`
	KeepingFault string  `msgpack:"keeping_fault"`
	Buried       int     `msgpack:"buried"`
	Unread       bool    `msgpack:"unread"`
	Stopped      bool    `msgpack:"stopped"`
	MayTake      bool    `msgpack:"may_take"`
	Woken        []int   `msgpack:"woken"`
	HasSlots     bool    `msgpack:"has_slots"`
	Dates        Dates   `msgpack:"dates"`
	Probes       []Probe `msgpack:"probes"`
	Turn         int64   `msgpack:"turn_us"`
	Waiters      bool    `msgpack:"waiters"`
	MoreWoken    bool    `msgpack:"more_woken"`
	Expiry       int64   `msgpack:"expiry_ms"`
	Hold         int64   `msgpack:"hold_ms"`
}

// exchangeCall is one call of exchange.lua.
type exchangeCall struct {
	script.Call
	args             exchangeArgs
	reply            exchangeReply
	settled, written []*Claim
	effects          int // how many of the owner's own it has
	sent             time.Time
}

// Exchange carries out a batch of settlements and claims new jobs, in one step. After an
// error, call it again: nothing is lost or done twice.
func (o *Owner) Exchange(ctx context.Context, r Request) (Exchange, error) {
	if o.confirmed == 0 {
		script.Run(ctx, o.queue.Client(), r.Before...)
		return o.sync(ctx)
	}
	c := o.newExchange(r, o.confirmed)
	o.confirmed = 0
	c.run(ctx, o.queue.Client(), r.Before...)
	o.unsend(c)
	now, err := o.check(c.sent, c.reply.replyStatus, c.Err)
	if errors.Is(err, errStale) {
		return o.sync(ctx)
	}
	if err != nil {
		return Exchange{}, err
	}
	return o.carriedOut(c, now), nil
}

// newExchange gives the next number to a call that is to follow the one with the previous number.
func (o *Owner) newExchange(r Request, previous int) *exchangeCall {
	o.sent++
	c := &exchangeCall{effects: len(o.effects), args: exchangeArgs{
		Owner: o.name, Source: o.name, Previous: previous, Number: o.sent,
		Ticket: job.NewTicket(o.queue.Now()), MaxRunning: o.maxRunning, Rules: o.rules, Probe: r.Probe,
	}}
	args := &c.args
	c.settled = o.packSettlements(args)
	c.written = o.packWrites(args.Effects)
	args.Want = max(0, r.Want-(o.settled-o.leaving))
	args.Keeping = o.keepingArgs(args.Effects.kept)
	args.Quiet = o.queue.unheard(len(c.settled))
	c.Call = script.Call{Script: exchangeScript, Keys: o.queue.ScriptKeys(), Args: args, Result: &c.reply}
	return c
}

func (c *exchangeCall) run(ctx context.Context, client redis.Cmdable, before ...*script.Call) {
	c.sent = time.Now()
	script.Run(ctx, client, append(before, &c.Call)...)
}

// unsend takes a call that has ended. Its settlements wait again, unless it turns out to have carried them out.
func (o *Owner) unsend(c *exchangeCall) {
	for _, claim := range c.settled {
		claim.leaving = false
	}
	o.leaving -= len(c.settled)
}

// carriedOut changes the owner's list as a call has changed Redis's.
func (o *Owner) carriedOut(c *exchangeCall, now time.Time) Exchange {
	for _, claim := range c.settled {
		claim.gone = true
	}
	x := c.reply.read(c.Entries)
	x.Now, x.Settled, x.Written, x.Kept = now, c.settled, c.written, c.args.Keeping != nil
	x.Alone = c.args.Want > 0 && len(x.Claimed) == c.args.Want && c.reply.Front == o.front+int64(c.args.Want)
	o.front = c.reply.Front
	if o.writing > 0 {
		o.forgetWrites(slices.Concat(c.settled, c.written)...)
	}
	o.claims = append(slices.DeleteFunc(o.claims, func(c *Claim) bool { return c.gone }), x.Claimed...)
	o.confirmed, o.settled, o.effects = c.args.Number, o.settled-len(c.settled), slices.Delete(o.effects, 0, c.effects)
	return x
}

// keepingArgs is for a call that keeps so many bytes. Looking at Redis's memory costs as much as many records, so few calls do.
func (o *Owner) keepingArgs(bytes int) *KeepingArgs {
	const checkEvery = 128 << 10
	if bytes == 0 {
		return nil
	}
	o.unchecked += bytes
	check := o.unchecked >= checkEvery
	if check {
		o.unchecked = 0
	}
	return o.keeping.args(check)
}

// packSettlements adds as many settlements as fit in one call, and returns their claims.
// It names them by their position in the list, so that no entry has to be sent back.
func (o *Owner) packSettlements(args *exchangeArgs) []*Claim {
	count := min(o.settled-o.leaving, MaxBatch)
	args.Effects = &effectList{text: make([]byte, 0, 128*count)}
	args.Effects.add(o.effects...)
	settled, now := make([]*Claim, 0, count), o.queue.Now()
	position := -1
	for _, c := range o.claims {
		if len(settled) == cap(settled) || max(args.Effects.size, args.Effects.kept) >= maxSettleBytes {
			break
		}
		if c.leaving { // The call before this one removes it.
			continue
		}
		if position++; c.settlement == nil {
			continue
		}
		settled, c.leaving = append(settled, c), true
		o.addEffects(args.Effects, c, now)
		if position == args.SettledOldest {
			args.SettledOldest++
		} else {
			args.SettledOthers = append(args.SettledOthers, -position-1)
		}
	}
	o.leaving += len(settled)
	return settled
}

func (r *exchangeReply) read(entries [][]byte) Exchange {
	x := Exchange{
		Claimed: make([]*Claim, len(entries)), Buried: r.Buried,
		Drained: r.Waiting == 0, Paused: r.Paused, Full: r.Full, Waiters: r.Waiters, MoreWoken: r.MoreWoken,
		Unread: r.Unread, Stopped: r.Stopped, MayTake: r.MayTake,
	}
	for i, entry := range entries {
		x.Claimed[i] = &Claim{Entry: entry, Arrived: r.Dates.Of(i), fromLane: r.HasSlots}
	}
	// After a fault, the reply may describe claims that were not made.
	for _, number := range r.Woken {
		if number <= len(entries) {
			x.Claimed[number-1].Woken, x.Claimed[number-1].fromLane = true, false
		}
	}
	for i, probe := range r.Probes {
		if probe.Position <= len(entries) {
			x.Claimed[probe.Position-1].Probe = &r.Probes[i]
		}
	}
	if r.Turn != 0 {
		x.Turn = time.UnixMicro(r.Turn)
	}
	if r.Expiry != 0 {
		x.Expiry = time.UnixMilli(r.Expiry)
	}
	if r.Hold != 0 {
		x.Hold = time.UnixMilli(r.Hold)
	}
	if r.Fault != "" {
		x.Fault = errors.New(r.Fault)
	}
	if r.KeepingFault != "" {
		x.KeepingFault = errors.New(r.KeepingFault)
	}
	return x
}
