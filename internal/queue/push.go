package queue

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"jobd/internal/store"
	"jobd/internal/store/script"
)

const (
	// pushWindow is how long after it was decided a push may still take effect.
	pushWindow = 30 * time.Second
	// markerTTL is how long a push's marker stays once nothing will send the push
	// anew. It is well over pushWindow.
	markerTTL = 2 * time.Minute
)

var pushScript = loadScript("push")

var ErrLate = errors.New("the push reached Redis too late")

// push is a batch of jobs that a queue accepts once.
type push struct {
	store.WriteID
	decided time.Time // by the host's clock
	ttl     time.Duration
	forced  bool
	items   []EnqueueItem
	ends    memberEnds

	// duplicateOf is the answer: the ref that each item duplicates, or nil if none was dropped.
	duplicateOf []string
}

type pushArgs struct {
	Token      string                   `msgpack:"token"`
	Number     int64                    `msgpack:"number"`
	DeadlineMS int64                    `msgpack:"deadline_ms"`
	TTLMS      int64                    `msgpack:"ttl_ms"`
	Forced     bool                     `msgpack:"forced"`
	Source     string                   `msgpack:"source"`
	Items      []EnqueueItem            `msgpack:"items,omitempty"`
	Effects    map[string][]*endMembers `msgpack:"effects,omitempty"`
}

type pushReply struct {
	Late        bool   `msgpack:"late"`
	NowMS       int64  `msgpack:"now_ms"`
	DuplicateOf string `msgpack:"duplicate_of"`
}

// push makes one call, which may be repeated.
func (q *Queue) push(ctx context.Context, p *push) error {
	call := q.pushCall(p)
	script.Run(ctx, q.Client(), call)
	return q.pushed(p, call)
}

func (q *Queue) pushCall(p *push) *script.Call {
	args := pushArgs{
		Token: p.Token, Number: p.Number, DeadlineMS: q.PushDeadline(p.decided), TTLMS: p.ttl.Milliseconds(),
		Forced: p.forced, Source: q.Store().Source(), Items: p.items, Effects: p.ends.effects(),
	}
	call := &script.Call{Script: pushScript, Keys: q.ScriptKeys(), Args: &args, Result: &pushReply{}}
	if !slices.ContainsFunc(p.items, func(item EnqueueItem) bool { return item != EnqueueItem{Entry: item.Entry} }) {
		args.Items, call.Values = nil, make([]string, len(p.items))
		for i := range p.items {
			call.Values[i] = p.items[i].Entry
		}
	}
	return call
}

// pushed reads the answer to a pushCall.
func (q *Queue) pushed(p *push, call *script.Call) error {
	if call.Err != nil {
		return call.Err
	}
	result := call.Result.(*pushReply)
	q.Observe(time.UnixMilli(result.NowMS))
	if result.Late {
		return ErrLate
	}
	p.duplicateOf = nil
	if result.DuplicateOf != "" {
		p.duplicateOf = strings.Split(result.DuplicateOf, ",")
	}
	return nil
}

// PushDeadline is the end of pushWindow by Redis's clock, in milliseconds.
func (q *Queue) PushDeadline(decided time.Time) int64 {
	return q.Now().Add(pushWindow - time.Since(decided)).UnixMilli()
}

// Push makes one try to add items under an id, and may be repeated. Its marker stays until ShortenMarkers.
func (q *Queue) Push(ctx context.Context, id store.WriteID, items []EnqueueItem) error {
	return q.push(ctx, &push{WriteID: id, decided: time.Now(), ttl: UnackedMarkerTTL, items: items})
}

// ReplicateCrossing is for a push from another Cluster slot, which its source is about to
// let go of. On Cluster this shard could still lose it in a failover. A replica that
// stays silent delays the move, but does not stop it.
func (q *Queue) ReplicateCrossing(ctx context.Context, id store.WriteID) error {
	if !q.Store().Cluster() {
		return nil
	}
	if err := q.AwaitReplicas(ctx, id, UnackedMarkerTTL); !errors.Is(err, store.ErrUnreplicated) {
		return err
	}
	return nil
}
