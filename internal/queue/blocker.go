package queue

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/store"
)

// MaxBlock is the longest that a BLMOVE stays pending in Redis, and so how long
// an instance that has gone may still take an entry into its list.
const MaxBlock = 5 * time.Second

// Blocker waits in BLMOVE until a queue has a job, on a connection of its own.
type Blocker struct {
	client      redis.UniversalClient
	queue, list string
}

// Blocker returns a blocker for the named instance. The caller closes it, also after an
// error, since its connection does not follow a failover.
func (q *Queue) Blocker(owner string) *Blocker {
	return &Blocker{q.Store().Dedicated(), q.Key(), q.Companion("processing:" + owner)}
}

// Wait moves the next entry into the owner's list, or reports false after
// MaxBlock. The owner's next Exchange finds the entry there, whether or not
// Wait's reply arrived, so after true or an error there has to be one.
// With peek the entry stays where it is, so that the order of the queue is never in doubt.
func (b *Blocker) Wait(peek bool) (bool, error) {
	to, end := b.list, "LEFT"
	if peek {
		to, end = b.queue, "RIGHT"
	}
	ctx, cancel := context.WithTimeout(context.Background(), MaxBlock+2*time.Second)
	defer cancel()
	var reply firstLine
	err := b.client.Process(ctx, redis.NewRawWriteToCmd(ctx, &reply, "blmove", b.queue, to, "RIGHT", end, MaxBlock.Seconds()))
	switch {
	case err != nil:
		return false, err
	case reply[0] == '-':
		return false, errors.New(string(reply[1:]))
	}
	return reply[1] != '-', nil // Redis spells "nothing" as a length of -1.
}

// Close interrupts Wait, which a context cannot.
func (b *Blocker) Close() error { return b.client.Close() }

// firstLine keeps the line that starts a reply. It drops the entry, which may be of any size.
type firstLine string

func (l *firstLine) Write(p []byte) (int, error) {
	if *l == "" {
		*l = firstLine(p)
	}
	return len(p), nil
}

// NonEmpty reports for each queue whether it has waiting jobs. While none has, that takes
// one command, or on Cluster one for each queue.
func NonEmpty(ctx context.Context, db *store.Store, queues []*Queue) ([]bool, error) {
	keys, found := make([]string, len(queues)), make([]bool, len(queues))
	for i, q := range queues {
		keys[i] = q.Key()
	}
	if !db.Cluster() {
		if n, err := db.Client().Exists(ctx, keys...).Result(); err != nil || n == 0 {
			return found, err
		}
	}
	pipe, replies := db.Client().Pipeline(), make([]*redis.IntCmd, len(keys))
	for i, key := range keys {
		replies[i] = pipe.Exists(ctx, key)
	}
	_, err := pipe.Exec(ctx)
	for i, reply := range replies {
		found[i] = reply.Val() == 1
	}
	return found, err
}
