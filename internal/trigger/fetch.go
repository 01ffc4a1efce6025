package trigger

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/store/redisconn"
	"jobd/internal/store/script"
)

const (
	maxCount = 256
	// maxReply is how much of a reply a blocking read takes.
	maxReply = 4 * queue.MaxBatchBytes
)

var pendingScript = script.Load("pending", sources)

var errReplyTooLarge = errors.New("the reply is too large")

// fetchNew waits for entries that the group has not had. It reads the raw reply, since
// go-redis would put an entry's fields in a map and lose their order.
func (s *stream) fetchNew(ctx context.Context, client redis.UniversalClient, block time.Duration) (batch, error) {
	b := batch{asked: time.Now()}
	ctx, cancel := context.WithTimeout(ctx, block+maxBlock)
	defer cancel()
	const keyPosition = 9
	cmd := redis.NewSliceCmd(ctx, "xreadgroup", "group", s.group, consumer, "count", s.count, "block", max(1, block.Milliseconds()), "streams", s.key, ">")
	cmd.SetFirstKeyPos(keyPosition)
	// A hidden second read would let later entries overtake those of a lost reply.
	if err := client.Process(ctx, redisconn.Once{Cmder: cmd}); errors.Is(err, redis.Nil) {
		return b, nil
	} else if err != nil {
		return b, err
	}
	largest := 1
	for _, item := range cmd.Val()[0].([]any)[1].([]any) {
		id, values := item.([]any)[0].(string), item.([]any)[1].([]any)
		fields := make([]string, len(values))
		for i, value := range values {
			fields[i] = value.(string)
		}
		m := fromStream(s.Source, id, fields)
		b.entries, largest = append(b.entries, m), max(largest, len(m.Body))
	}
	if b.size() == s.count {
		s.count *= 2
	}
	s.count = max(1, min(s.count, maxCount, queue.MaxBatchBytes/largest))
	return b, nil
}

// fetchPending reads entries that were read before and not acknowledged. A script bounds
// the batch, and keeps an entry that cannot be a job inside Redis.
func (s *stream) fetchPending(ctx context.Context) (batch, error) {
	var r struct {
		Entries []struct {
			ID     string   `msgpack:"id"`
			Fields []string `msgpack:"fields"`
			Size   int      `msgpack:"size"`
			Head   string   `msgpack:"head"`
		} `msgpack:"entries"`
	}
	b := batch{asked: time.Now()}
	// An entry that is only just too large still fits the dead list whole.
	args := map[string]any{"group": s.group, "consumer": consumer, "count": maxCount, "max_entry_bytes": job.MaxSize + 1<<20}
	if err := s.run(ctx, pendingScript, args, &r); err != nil {
		return b, err
	}
	for _, e := range r.Entries {
		switch {
		case e.Size > 0:
			b.entries = append(b.entries, fromOversized(s.Source, e.ID, e.Size, e.Head))
		case len(e.Fields) > 0:
			b.entries = append(b.entries, fromStream(s.Source, e.ID, e.Fields))
		default:
			b.trimmed = append(b.trimmed, e.ID)
		}
	}
	return b, nil
}

// limitReplies has a new client hang up on a reply of over maxReply bytes. Redis has no
// way to wait for a stream's next entry without sending it, whatever its size.
func limitReplies(client redis.UniversalClient) redis.UniversalClient {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		cluster.OnNewNode(func(node *redis.Client) { node.AddHook(replyLimit{}) })
	} else {
		client.AddHook(replyLimit{})
	}
	return client
}

type replyLimit struct{}

func (replyLimit) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (replyLimit) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (replyLimit) DialHook(next redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := next(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &limitedConn{Conn: conn}, nil
	}
}

// limitedConn counts the bytes that it has read since the last command was written.
type limitedConn struct {
	net.Conn
	received int
}

func (c *limitedConn) Write(b []byte) (int, error) {
	c.received = 0
	return c.Conn.Write(b)
}

func (c *limitedConn) Read(b []byte) (int, error) {
	if c.received >= maxReply {
		return 0, errReplyTooLarge
	}
	n, err := c.Conn.Read(b[:min(len(b), maxReply-c.received)])
	c.received += n
	return n, err
}
