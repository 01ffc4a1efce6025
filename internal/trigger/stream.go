package trigger

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"jobd/internal/limit/lock"
	"jobd/internal/store/script"
)

const (
	// consumer is the name that every instance reads under, so that what one
	// leaves pending is already the next one's.
	consumer = "jobd"
	// maxBlock is within the client's read timeout.
	maxBlock = 8 * time.Second
)

var adoptScript = script.Load("adopt", sources)

// stream reads through the queue's consumer group.
type stream struct {
	*Trigger
	key, group string
	// count is how many entries to ask for. Redis bounds a read by nothing else, so it follows their size.
	count  int
	losses losses
}

func newStream(t *Trigger) *stream {
	return &stream{Trigger: t, key: t.address(), group: "jobd:" + t.Queue.Name(), count: 1}
}

// read makes jobs until ctx ends or a call fails. A failure leaves entries pending,
// and the next read begins with those.
func (s *stream) read(ctx context.Context, _ *lock.Lock) error {
	client := limitReplies(s.Store.Dedicated())
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })() // Nothing else interrupts a blocked read.
	s.count, s.losses = 1, losses{}
	for ctx.Err() == nil {
		if err := s.pass(ctx, client, min(s.ttl(), maxBlock)); err != nil {
			return err
		}
	}
	return nil
}

// pass makes jobs of the pending entries, and then of those that come within the wait.
// Entries can be pending at any time, because a frozen instance's blocked read still takes some.
func (s *stream) pass(ctx context.Context, client redis.UniversalClient, wait time.Duration) error {
	err := s.catchUp(ctx)
	if err == nil {
		err = s.countLosses(ctx)
	}
	for end := time.Now().Add(wait); err == nil && time.Until(end) > time.Millisecond; {
		s.Observer.Active(true)
		var b batch
		if b, err = s.fetchNew(ctx, client, time.Until(end)); err == nil {
			err = s.deliver(ctx, b)
		}
	}
	switch {
	case errors.Is(err, errReplyTooLarge): // Its entries are pending now.
		s.count = 1
		return nil
	case groupMissing(err):
		return s.createGroup(ctx)
	}
	return err
}

// catchUp makes jobs of the group's pending entries, whoever read them.
func (s *stream) catchUp(ctx context.Context) error {
	consumers, err := s.Store.Client().XInfoConsumers(ctx, s.key, s.group).Result()
	if err != nil {
		return err
	}
	more := false
	for _, c := range consumers {
		more = more || c.Pending > 0
		if c.Name != consumer {
			if err := s.adopt(ctx, c.Name); err != nil {
				return err
			}
		}
	}
	for more {
		b, err := s.fetchPending(ctx)
		if err == nil {
			err = s.deliver(ctx, b)
		}
		if err != nil {
			return err
		}
		more = b.size() > 0
	}
	return nil
}

// adopt takes over another consumer's pending entries, and removes it.
func (s *stream) adopt(ctx context.Context, from string) error {
	for {
		var r struct {
			Found int `msgpack:"found"`
		}
		if err := s.run(ctx, adoptScript, map[string]any{"group": s.group, "from": from, "to": consumer}, &r); err != nil || r.Found == 0 {
			return err
		}
	}
}

func (s *stream) run(ctx context.Context, lua *script.Script, args, result any) error {
	_, err := lua.Run(ctx, s.Store.Client(), []string{s.key}, args, result)
	return err
}

// batch is what one read got.
type batch struct {
	asked   time.Time
	entries []Message
	trimmed []string // the ids of pending entries that have left the stream
}

func (b batch) size() int { return len(b.entries) + len(b.trimmed) }

// deliver makes jobs of a batch, and acknowledges it.
func (s *stream) deliver(ctx context.Context, b batch) error {
	if b.size() == 0 {
		return nil
	}
	s.losses.got += int64(b.size())
	ctx, cancel := linger(ctx)
	defer cancel()
	ack := func(ids []string) error { return s.Store.Client().XAck(ctx, s.key, s.group, ids...).Err() }
	if len(b.trimmed) > 0 {
		if err := ack(b.trimmed); err != nil {
			return err
		}
		s.Observer.Dropped(len(b.trimmed))
		s.Log.Warn("entries left the stream while pending, and may have made no job: trim it less eagerly",
			zap.Int("entries", len(b.trimmed)), zap.String("first", b.trimmed[0]))
	}
	for entries := b.entries; len(entries) > 0; {
		ids := make([]string, batchLen(entries))
		for i := range ids {
			ids[i] = entries[i].EntryID
		}
		if err := s.target().Enqueue(ctx, entries[:len(ids)], b.asked, func() error { return ack(ids) }); err != nil {
			return err
		}
		s.Observer.Delivered(len(ids))
		entries = entries[len(ids):]
	}
	return nil
}
