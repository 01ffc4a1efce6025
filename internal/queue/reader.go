package queue

import (
	"context"
	"crypto/sha1" //nolint:gosec // It is the one hash that scripts have, and guards against no attacker.
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"jobd/internal/store"
	"jobd/internal/store/script"
)

var (
	readScript   = loadScript("read")
	arriveScript = loadScript("arrive")
)

// Reading is what one call of Read did.
type Reading struct {
	// More says that further entries are unread, and Drained that the queue itself is empty.
	More, Drained bool
	// Changed says that jobs may have become ready to claim.
	Changed bool
	// Buried is the size of an oversized entry that went to the dead list, or 0.
	Buried int
	// Ended has the jobs that were dropped, replaced or malformed, and those that now wait for their children.
	Ended []*Report
	// Signals says that signals were read. Resume delivers any that there was no room for.
	Signals bool
	// Due is when the first of the jobs that were scheduled is due. It is zero if there were none.
	Due time.Time
	// Fault is why the page's fields were left for the claim to deal with.
	Fault error
}

// Dates is what date_entries in progress.lua says of some entries of the queue.
type Dates []struct {
	Through int   `msgpack:"through"`
	At      int64 `msgpack:"at_us"`
}

// Of is when the entry with this index was read, or zero if it has not been.
func (d Dates) Of(index int) time.Time {
	i := sort.Search(len(d), func(i int) bool { return d[i].Through > index })
	if i == len(d) || d[i].At == 0 {
		return time.Time{}
	}
	return time.UnixMicro(d[i].At)
}

// page is the place of the entries that read.lua has shown.
type page struct {
	Version   int   `msgpack:"version"`
	Position  int   `msgpack:"position"`
	Direction int   `msgpack:"direction"`
	Numbers   []int `msgpack:"numbers,omitempty"`
}

type readReply struct {
	Waiting int  `msgpack:"waiting"`
	More    bool `msgpack:"more"`
}

// Read lets the fields of newly arrived jobs take effect, for a bounded number of them. Under
// per_key it moves each to its lane. Any number of instances may do so at once.
func (o *Owner) Read(ctx context.Context) (Reading, error) {
	var out struct {
		readReply `msgpack:",inline"`
		Now       int64 `msgpack:"now_us"`
		Buried    int   `msgpack:"buried"`
		Page      page  `msgpack:"page"`
	}
	q, sent := o.queue, time.Now()
	args := map[string]any{"source": q.Store().Source(), "page_size": o.pageSize}
	if o.rules != nil {
		args["rules"] = o.rules
	}
	entries, err := q.Run(ctx, readScript, args, &out)
	if err != nil || len(entries) == 0 {
		return Reading{More: out.More, Drained: out.Waiting == 0, Buried: out.Buried}, err
	}

	for n := len(out.Page.Numbers); n < len(entries); n++ {
		out.Page.Numbers = append(out.Page.Numbers, n+1)
	}
	now := q.Measure(sent, time.UnixMicro(out.Now)).Truncate(time.Millisecond)
	plan := o.newArrivals(entries, now)
	pending, fault := q.pendingDebounced(ctx, plan.debounceNames())
	if fault == nil {
		plan.decide(pending)
		var r Reading
		if r, fault = o.arrive(ctx, out.Page, plan); fault == nil {
			return r, nil
		}
	}
	if store.Transient(fault) || ctx.Err() != nil {
		return Reading{}, fault
	}
	// One job's key of the wrong type must not stop the others.
	plan = o.newArrivals(entries, now)
	plan.leaveToClaim()
	r, err := o.arrive(ctx, out.Page, plan)
	if err != nil {
		return r, errors.Join(fault, err)
	}
	r.Fault = fault
	return r, nil
}

func (o *Owner) arrive(ctx context.Context, p page, plan *arrivals) (Reading, error) {
	first, count := 0, len(plan.moves)
	// A page that had to be cut short is likely to be followed by another such.
	if o.pageSize = min(2*o.pageSize, MaxBatch); count < len(p.Numbers) {
		o.pageSize = min(2*p.Numbers[count], MaxBatch)
	}
	// If only payloads looked like fields, the last entry is enough to show that the page has not moved.
	if !plan.keyed && !slices.ContainsFunc(plan.moves, func(m arrival) bool { return m != arrival{} }) {
		first = count - 1
	}
	args := arriveArgs{
		Source: o.queue.Store().Source(), Rules: o.rules, Page: page{p.Version, p.Position, p.Direction, nil},
		Digest: digest(plan.entries[first:count]), ConditionalEffects: plan.effects,
	}
	args.setJobs(plan.moves[first:], p.Numbers[first:count])

	var out struct {
		readReply `msgpack:",inline"`
		Done      bool  `msgpack:"done"`
		Met       []int `msgpack:"met"`
	}
	call := script.Call{Script: arriveScript, Keys: o.queue.ScriptKeys(), Args: &args, Values: newEntries(plan.moves), Result: &out}
	args.Rewrites = call.Values != nil
	if script.Run(ctx, o.queue.Client(), &call); call.Err != nil {
		return Reading{}, call.Err
	}
	r := Reading{More: out.More, Drained: out.Waiting == 0, Changed: true}
	if r.Due, r.Signals = plan.due, plan.signals; out.Done {
		r.Ended = plan.ended(out.Met)
	}
	return r, nil
}

// digest is the function of that name in reading.lua.
func digest(entries [][]byte) string {
	sum := sha1.New() //nolint:gosec // See the import.
	for i, entry := range entries {
		if i > 0 {
			sum.Write([]byte("\x00jobd:gone"))
		}
		if len(entry) > 512 {
			entry = fmt.Appendf(nil, "%x", sha1.Sum(entry)) //nolint:gosec // See the import.
		}
		sum.Write(entry)
	}
	return fmt.Sprintf("%d %x", len(entries), sum.Sum(nil))
}
