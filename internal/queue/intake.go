package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

var triggerScript = loadScript("trigger")

// Intake is a queue's end of a stream. The stream may be in another Cluster slot,
// so each entry leaves a marker here until well after the stream has let go of it.
type Intake struct {
	queue  *Queue
	stream string
}

// Intake returns the queue's end of the stream with that name.
func (q *Queue) Intake(stream string) Intake { return Intake{q, stream} }

type triggerArgs struct {
	Deadline int64         `msgpack:"deadline_ms"`
	TTL      int64         `msgpack:"ttl_ms"`
	Source   string        `msgpack:"source"`
	Items    []enqueueItem `msgpack:"items"`
	Tokens   []string      `msgpack:"tokens"`
	Bookmark string        `msgpack:"bookmark"`
	Position string        `msgpack:"position"`
}

// Take adds a job for each entry that has none, and then calls ack. seen is a time
// at or before which the entries were not yet acknowledged; a call that comes long
// after it does nothing. The caller keeps the entries in the stream's order, and
// within MaxBatch and about MaxBatchBytes.
func (in Intake) Take(ctx context.Context, entries []Message, seen time.Time, ack func() error) error {
	q, now := in.queue, in.queue.Now()
	a := triggerArgs{
		Deadline: q.pushDeadline(seen), TTL: unackedMarkerTTL.Milliseconds(), Source: q.store.source,
		Bookmark: in.bookmark(), Position: sortable(entries[len(entries)-1].EntryID),
	}
	for i := range entries {
		// The checksum tells apart entries of a stream that was made anew with the same ids.
		a.Tokens = append(a.Tokens, fmt.Sprintf("%s:%s:%08x", in.stream, entries[i].EntryID, crc32.ChecksumIEEE(entries[i].Body)))
		a.Items = append(a.Items, entries[i].item(now))
	}
	var r struct {
		Now    int64  `msgpack:"now_us"`
		Late   bool   `msgpack:"late"`
		Newest string `msgpack:"newest"`
	}
	sent := time.Now()
	if _, err := triggerScript.Run(ctx, q.store.client, q.keys, a, &r); err != nil {
		return err
	}
	q.clock.measure(sent, time.UnixMicro(r.Now))
	if r.Late {
		return errLate
	}
	newest := pushID{token: cmp.Or(r.Newest, a.Tokens[len(a.Tokens)-1])}
	if err := q.replicateCrossing(ctx, &push{pushID: newest, ttl: unackedMarkerTTL}); err != nil {
		return err
	}
	if err := ack(); err != nil {
		return err
	}
	q.shortenMarkers(ctx, a.Tokens...)
	return nil
}

// Resume is the id after which a new consumer group should start, in a stream whose last id
// is given. That is the furthest that the queue has had. If it has had none, it is "0", or
// with fromNow the last id, which is then remembered as the furthest.
func (in Intake) Resume(ctx context.Context, lastID string, fromNow bool) (string, error) {
	q := in.queue
	furthest, err := q.store.client.Get(ctx, q.companion(in.bookmark())).Result()
	switch {
	case errors.Is(err, redis.Nil) && fromNow:
		return lastID, in.store(ctx, in.bookmark(), sortable(lastID))
	case errors.Is(err, redis.Nil):
		return "0", nil
	case err == nil && furthest > sortable(lastID): // It was another stream of this name.
		return "0", in.store(ctx, in.bookmark(), sortable("0-0"))
	}
	return furthest, err
}

// NoteUnread stores how many entries the group has passed without reading them, and returns
// how many more that is than the last time. Only the trigger's present reader calls it.
func (in Intake) NoteUnread(ctx context.Context, total int64) (int64, error) {
	q, part := in.queue, "unread:"+in.stream
	known, err := q.store.client.Get(ctx, q.companion(part)).Int64()
	if err != nil && !errors.Is(err, redis.Nil) {
		return 0, fmt.Errorf("read %s: %w", q.companion(part), err)
	}
	if total == 0 && known == 0 {
		return 0, nil
	}
	return total - known, in.store(ctx, part, total)
}

func (in Intake) store(ctx context.Context, part string, value any) error {
	return in.queue.force(ctx, part, "SET", value, "PX", unackedMarkerTTL.Milliseconds())
}

func (in Intake) bookmark() string { return "stream:" + in.stream }

// sortable pads a stream id so that ids compare as text. Redis reads it as the same id.
func sortable(id string) string {
	ms, sequence, _ := strings.Cut(id, "-")
	return fmt.Sprintf("%020s-%020s", ms, sequence)
}
