package trigger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"jobd/internal/lock"
	"jobd/internal/queue"
	"jobd/internal/redisconn"
)

const (
	// consumer is the name that every instance reads under, so that what one
	// leaves pending is already the next one's.
	consumer = "jobd"
	// maxBlock is within the client's read timeout.
	maxBlock = 8 * time.Second
	maxCount = 256

	pendingEntries, newEntries = "0", ">"
)

// stream reads through the queue's consumer group.
type stream struct {
	*Trigger
	key, group string
	// count is how many entries to ask for. Redis bounds a read by nothing else, so it follows their size.
	count int
}

// read makes jobs until ctx ends or a call fails. A failure leaves entries pending,
// and the next read begins with those.
func (s *stream) read(ctx context.Context, _ *lock.Lock) error {
	client := s.Store.Dedicated()
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })() // nothing else interrupts a blocked read
	s.count = 1
	block := min(s.ttl(), maxBlock)
	for ctx.Err() == nil {
		// This repeats because a frozen instance's blocked read still takes entries.
		err := s.catchUp(ctx, client)
		for next := time.Now().Add(block); err == nil && time.Until(next) > time.Millisecond; {
			s.Observer.Active(true)
			_, err = s.move(ctx, client, newEntries, time.Until(next))
		}
		if groupMissing(err) {
			err = s.createGroup(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func groupMissing(err error) bool {
	return redis.HasErrorPrefix(err, "NOGROUP") || redis.HasErrorPrefix(err, "no such key") || redis.HasErrorPrefix(err, "UNBLOCKED the stream")
}

func (s *stream) createGroup(ctx context.Context) error {
	client, lastID := s.Store.Client(), "0-0"
	switch info, err := client.XInfoStream(ctx, s.key).Result(); {
	case err == nil:
		lastID = info.LastGeneratedID
	case !groupMissing(err):
		return err
	}
	start, err := s.Queue.Intake(s.Source).Resume(ctx, lastID)
	if err != nil {
		return err
	}
	switch err := client.XGroupCreateMkStream(ctx, s.key, s.group, start).Err(); {
	case err == nil:
		s.Log.Info("created the consumer group", zap.String("group", s.group), zap.Bool("from_beginning", start == "0"))
	case !redis.HasErrorPrefix(err, "BUSYGROUP"):
		return fmt.Errorf("create the consumer group %s: %w", s.group, err)
	}
	return nil
}

// catchUp makes jobs of the group's pending entries, whoever read them.
func (s *stream) catchUp(ctx context.Context, client redis.UniversalClient) error {
	consumers, err := client.XInfoConsumers(ctx, s.key, s.group).Result()
	if err != nil {
		return err
	}
	more := false
	for _, c := range consumers {
		more = more || c.Pending > 0
		if c.Name != consumer {
			if err := s.Store.AdoptPending(ctx, s.key, s.group, c.Name, consumer); err != nil {
				return err
			}
		}
	}
	for more && err == nil {
		more, err = s.move(ctx, client, pendingEntries, time.Millisecond)
	}
	return err
}

// move reads once, makes jobs of what it gets, and acknowledges them.
func (s *stream) move(ctx context.Context, client redis.UniversalClient, which string, block time.Duration) (found bool, err error) {
	seen := time.Now()
	entries, trimmed, err := s.fetch(ctx, client, which, block)
	if found = len(entries)+len(trimmed) > 0; !found {
		return false, err
	}
	ctx, cancel := linger(ctx)
	defer cancel()
	ack := func(ids []string) error { return s.Store.Client().XAck(ctx, s.key, s.group, ids...).Err() }
	if len(trimmed) > 0 {
		if err := ack(trimmed); err != nil {
			return true, err
		}
		s.Observer.Dropped(len(trimmed))
		s.Log.Warn("entries left the stream while pending, and may have made no job: trim it less eagerly",
			zap.Int("entries", len(trimmed)), zap.String("first", trimmed[0]))
	}
	for len(entries) > 0 {
		ids := make([]string, batchLen(entries))
		for i := range ids {
			ids[i] = entries[i].EntryID
		}
		if err := s.Queue.Intake(s.Source).Take(ctx, entries[:len(ids)], seen, func() error { return ack(ids) }); err != nil {
			return true, err
		}
		s.Observer.Delivered(len(ids))
		entries = entries[len(ids):]
	}
	return true, nil
}

// fetch reads the raw reply, since go-redis would put an entry's fields in a map and lose their order.
func (s *stream) fetch(ctx context.Context, client redis.UniversalClient, which string, block time.Duration) (entries []queue.Message, trimmed []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, block+maxBlock)
	defer cancel()
	const keyPosition = 9
	cmd := redis.NewSliceCmd(ctx, "xreadgroup", "group", s.group, consumer, "count", s.count, "block", max(1, block.Milliseconds()), "streams", s.key, which)
	cmd.SetFirstKeyPos(keyPosition)
	// A hidden second read would let later entries overtake those of a lost reply.
	if err := client.Process(ctx, redisconn.Once{Cmder: cmd}); errors.Is(err, redis.Nil) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	largest := 1
	for _, item := range cmd.Val()[0].([]any)[1].([]any) {
		id := item.([]any)[0].(string)
		values, _ := item.([]any)[1].([]any)
		if len(values) == 0 {
			trimmed = append(trimmed, id)
			continue
		}
		fields := make([]string, len(values))
		for i, value := range values {
			fields[i] = value.(string)
		}
		m := fromStream(s.Source, id, fields)
		entries, largest = append(entries, m), max(largest, len(m.Body))
	}
	if len(entries)+len(trimmed) == s.count {
		s.count *= 2
	}
	s.count = max(1, min(s.count, maxCount, queue.MaxBatchBytes/largest))
	return entries, trimmed, nil
}
