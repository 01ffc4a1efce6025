package queue

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
)

const (
	// pushWindow is how long after it was decided a push may still take effect.
	pushWindow = 30 * time.Second
	// markerTTL is how long a push's marker stays once nothing will send the push
	// anew. It is well over pushWindow.
	markerTTL = 2 * time.Minute
)

var pushScript = loadScript("push")

var errLate = errors.New("the push reached Redis too late")

// pushID names a push. A queue ignores it once it has had that number, or a higher one,
// under the same token.
type pushID struct {
	token  string
	number int64
}

// provedBy reports whether a marker's value, as push.lua writes it, shows that the push has run.
func (id pushID) provedBy(marker string) bool {
	text, _, numbered := strings.Cut(marker, " ")
	number, _ := strconv.ParseInt(text, 10, 64)
	return !numbered || number >= id.number
}

// push is a batch of jobs that a queue accepts once.
type push struct {
	pushID
	decided time.Time // by the host's clock
	ttl     time.Duration
	forced  bool
	items   []enqueueItem

	// duplicateOf is the answer: the ref that each item duplicates, or nil if none was dropped.
	duplicateOf []string
}

type pushArgs struct {
	Token      string        `msgpack:"token"`
	Number     int64         `msgpack:"number"`
	DeadlineMS int64         `msgpack:"deadline_ms"`
	TTLMS      int64         `msgpack:"ttl_ms"`
	Forced     bool          `msgpack:"forced"`
	Source     string        `msgpack:"source"`
	Items      []enqueueItem `msgpack:"items"`
}

// push makes one call, which may be repeated.
func (q *Queue) push(ctx context.Context, p *push) error {
	var result struct {
		Late        bool   `msgpack:"late"`
		NowMS       int64  `msgpack:"now_ms"`
		DuplicateOf string `msgpack:"duplicate_of"`
	}
	_, err := pushScript.Run(ctx, q.store.client, q.keys, pushArgs{
		Token: p.token, Number: p.number, DeadlineMS: q.pushDeadline(p.decided), TTLMS: p.ttl.Milliseconds(),
		Forced: p.forced, Source: q.store.source, Items: p.items,
	}, &result)
	if err != nil {
		return err
	}
	q.clock.observe(time.UnixMilli(result.NowMS))
	if result.Late {
		return errLate
	}
	p.duplicateOf = nil
	if result.DuplicateOf != "" {
		p.duplicateOf = strings.Split(result.DuplicateOf, ",")
	}
	return nil
}

// pushDeadline is the end of pushWindow by Redis's clock, in milliseconds.
func (q *Queue) pushDeadline(decided time.Time) int64 {
	return q.Now().Add(pushWindow - time.Since(decided)).UnixMilli()
}
