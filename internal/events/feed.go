package events

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/queue"
)

const (
	backlog          = 10_000 // messages that wait for a slow reader
	subscribeTimeout = 5 * time.Second
)

// feed is a follower's place in one queue's events.
type feed struct {
	client  redis.UniversalClient
	q       *queue.Queue
	options *Options

	from, to string // the range of the stream that is still to read
	placed   bool   // from is an entry that has been read
	unusable bool   // the stream is forbidden, or is no stream
	sub      *redis.PubSub
	messages <-chan *redis.Message

	unread []Event
	more   bool // the last read filled its page
	missed bool // the last read found the stream trimmed past its place
}

func (f *feed) open(ctx context.Context) error {
	o := f.options
	f.from, f.to = strconv.FormatInt(max(0, o.Since.UnixMilli()), 10), "+"
	last, err := f.client.XRevRangeN(ctx, Stream(f.q), "+", "-", 1).Result()
	f.unusable = refused(err) && !o.NoFollow && o.Since.IsZero()
	switch {
	case err != nil && !f.unusable:
		return fmt.Errorf("read %s: %w", Stream(f.q), err)
	case len(last) > 0 && o.NoFollow:
		f.to = last[0].ID
	case len(last) > 0 && o.Since.IsZero():
		f.from, f.placed = last[0].ID, true
	}
	return f.tune(ctx)
}

func refused(err error) bool {
	return redis.HasErrorPrefix(err, "NOPERM") || redis.HasErrorPrefix(err, "WRONGTYPE")
}

// tune listens on the channel exactly while new events do not reach the stream.
func (f *feed) tune(ctx context.Context) error {
	if f.options.NoFollow {
		return nil
	}
	if !f.unusable {
		off, err := HistoryOff(ctx, f.q)
		if err != nil && !refused(err) {
			return err
		}
		if !off {
			f.hangUp()
			return nil
		}
	}
	if f.sub != nil {
		return nil
	}
	sub := f.q.SubscribeToEvents(ctx)
	if _, err := sub.ReceiveTimeout(ctx, subscribeTimeout); err != nil {
		_ = sub.Close()
		return fmt.Errorf("queue %s has no history to read, so its events need the channel %s: %w", f.q.Name(), Channel(f.q), err)
	}
	f.sub, f.messages = sub, sub.Channel(redis.WithChannelSize(backlog))
	return nil
}

func (f *feed) hangUp() {
	if f.sub == nil {
		return
	}
	_ = f.sub.Close()
	for range f.messages { //nolint:revive // go-redis's goroutine may be waiting for room
	}
	f.sub, f.messages = nil, nil
}

// fill reads what is new, without waiting.
func (f *feed) fill(ctx context.Context) error {
	f.more = false
	// Counted first: if history is still off afterwards, none of these is in the stream too.
	waiting := len(f.messages)
	if err := f.tune(ctx); err != nil {
		return err
	}
	if err := f.readStream(ctx); err != nil || f.more {
		return err
	}
	for range min(waiting, len(f.messages)) {
		var e Event
		if json.Unmarshal([]byte((<-f.messages).Payload), &e) == nil {
			e.Queue = f.q.Name()
			f.unread = append(f.unread, e)
		}
	}
	return nil
}

// readStream reads the last entry again, whose absence shows that others may have gone too.
func (f *feed) readStream(ctx context.Context) error {
	if f.unusable {
		return nil
	}
	entries, err := f.client.XRangeN(ctx, Stream(f.q), f.from, f.to, page).Result()
	if err != nil {
		return fmt.Errorf("read %s: %w", Stream(f.q), err)
	}
	f.more = len(entries) == page
	if f.placed && len(entries) > 0 {
		if entries[0].ID == f.from {
			entries = entries[1:]
		} else {
			f.missed = true
		}
	}
	for _, m := range entries {
		f.unread = append(f.unread, fromEntry(f.q, m))
		f.from, f.placed = m.ID, true
	}
	return nil
}
