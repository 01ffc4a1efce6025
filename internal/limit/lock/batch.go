package lock

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/store/script"
)

// maxBatch is how many locks one script handles.
const maxBatch = 1000

//go:embed lua
var sources embed.FS

var lockScript = script.Load("lock", sources)

// Batch changes any number of locks in one round trip. They share a client.
type Batch struct {
	// Calls are for the caller to run, if it has others to send with them. Finish comes next.
	Calls []*script.Call

	// Unanswered, after Finish, has the locks whose call failed and that may not have lapsed yet.
	Unanswered []Release

	changes []change
	replies []*reply
	began   time.Time
}

type change struct {
	lock *Lock
	at   time.Time
	ttl  int64 // in milliseconds
}

type reply struct {
	Owned []bool `msgpack:"owned"`
	Fault string `msgpack:"fault"`
}

// Acquire takes those of the locks that are free or already their token's. Left tells which.
func Acquire(ctx context.Context, locks ...*Lock) error {
	return newBatch(renewals(locks), true).Run(ctx)
}

// Extend renews those of the locks that are still their token's.
func Extend(ctx context.Context, locks ...*Lock) error {
	return newBatch(renewals(locks), false).Run(ctx)
}

func renewals(locks []*Lock) []change {
	changes := make([]change, len(locks))
	for i, l := range locks {
		changes[i] = change{lock: l, ttl: l.ttl.Milliseconds()}
	}
	return changes
}

// Release is a lock to give up.
type Release struct {
	Lock *Lock
	// At is when the lock is to lapse, if that is in the future.
	At time.Time
}

// Releases returns the batch that gives up those of the locks that are still their token's.
func Releases(releases ...Release) *Batch {
	changes := make([]change, len(releases))
	for i, r := range releases {
		changes[i] = change{r.Lock, r.At, max(0, time.Until(r.At).Milliseconds())}
	}
	return newBatch(changes, false)
}

func newBatch(changes []change, acquire bool) *Batch {
	b := &Batch{changes: changes, began: time.Now()}
	if len(changes) == 0 {
		return b
	}
	size := maxBatch
	if _, cluster := changes[0].lock.client.(*redis.ClusterClient); cluster || changes[0].lock.sharded {
		size = 1 // Each lock is in a Cluster slot of its own.
	}
	for chunk := range slices.Chunk(changes, size) {
		keys, tokens, ttls, result := make([]string, len(chunk)), make([]string, len(chunk)), make([]string, len(chunk)), &reply{}
		for i, c := range chunk {
			keys[i], tokens[i], ttls[i] = c.lock.key, c.lock.token, strconv.FormatInt(c.ttl, 10)
		}
		args := map[string]any{"acquire": acquire, "tokens": tokens, "ttls": ttls}
		b.Calls = append(b.Calls, &script.Call{Script: lockScript, Keys: keys, Args: args, Result: result})
		b.replies = append(b.replies, result)
	}
	return b
}

// Run makes the calls and finishes.
func (b *Batch) Run(ctx context.Context) error {
	if len(b.changes) > 0 {
		script.Run(ctx, b.changes[0].lock.client, b.Calls...)
	}
	return b.Finish()
}

// Finish tells each lock what became of it, and returns the first error.
func (b *Batch) Finish() (err error) {
	changes := b.changes
	for i, call := range b.Calls {
		if err = cmp.Or(err, call.Err); err == nil && b.replies[i].Fault != "" {
			err = errors.New(b.replies[i].Fault)
		}
		for n, owned := range b.replies[i].Owned {
			var until time.Time
			if owned {
				until = b.began.Add(time.Duration(changes[n].ttl) * time.Millisecond)
			}
			changes[n].lock.until.Store(&until)
		}
		for _, c := range changes[:len(call.Keys)] {
			if call.Err != nil && (c.lock.Left() > 0 || time.Since(c.lock.created) < c.lock.ttl) {
				b.Unanswered = append(b.Unanswered, Release{c.lock, c.at})
			}
		}
		changes = changes[len(call.Keys):]
	}
	return err
}
