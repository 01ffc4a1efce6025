package jobd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"

	"jobd.example/sdk/internal/capture"
)

// Client enqueues jobs, and is safe for concurrent use. Make one with [NewRedisClient], [NewPushClient] or [NewAPIClient].
type Client struct {
	store func(ctx context.Context, queue string, entries []json.RawMessage) ([]Receipt, error)
}

// Receipt stands for a job that was enqueued. Only the API fills it in: with Redis, jobd reads the job later.
type Receipt struct {
	ID          string `json:"id"`
	Ref         string `json:"ref"`
	DuplicateOf string `json:"duplicate_of"` // set if the job was dropped for its Unique value
}

// PushFunc runs LPUSH key entries... with any Redis library.
type PushFunc func(ctx context.Context, key string, entries []string) error

// NewPushClient returns a client that enqueues with push. The prefix is that of jobd's configuration, and usually empty.
func NewPushClient(push PushFunc, prefix string) *Client {
	return &Client{func(ctx context.Context, queue string, entries []json.RawMessage) ([]Receipt, error) {
		texts := make([]string, len(entries))
		for i, entry := range entries {
			texts[i] = string(entry)
		}
		return make([]Receipt, len(entries)), push(ctx, prefix+"queue:"+queue, texts)
	}}
}

// NewRedisClient returns a client that enqueues with the LPush method of any go-redis client:
//
//	client := jobd.NewRedisClient(rdb.LPush, "")
func NewRedisClient[Cmd interface{ Err() error }](lpush func(context.Context, string, ...any) Cmd, prefix string) *Client {
	return NewPushClient(func(ctx context.Context, key string, entries []string) error {
		values := make([]any, len(entries))
		for i, entry := range entries {
			values[i] = entry
		}
		return lpush(ctx, key, values...).Err()
	}, prefix)
}

// Enqueue stores jobs in their order, and returns a receipt for each. Neighbours with the same queue go together, up to
// 1,000 at a time. After an error, the receipts are those of the first jobs, which are known to be stored.
//
// Inside a handler, a job with no "traceparent" in its Meta gets that of the running job. Under jobdtest the jobs are
// only recorded, and the client may be nil.
func (c *Client) Enqueue(ctx context.Context, jobs ...Job) ([]Receipt, error) {
	entries := make([]json.RawMessage, len(jobs))
	for i, job := range jobs {
		var err error
		if entries[i], err = entryFor(traced(ctx, job)); err != nil {
			return nil, fmt.Errorf("jobd: nothing was enqueued: job %d: %w", i, err)
		}
	}
	if record, ok := ctx.Value(capture.Key{}).(func(Job)); ok {
		for _, job := range jobs {
			record(traced(ctx, job))
		}
		return make([]Receipt, len(jobs)), nil
	}
	if c == nil || c.store == nil {
		return nil, errors.New("jobd: the client has no way to enqueue: make it with NewRedisClient, NewPushClient or NewAPIClient")
	}
	receipts := make([]Receipt, 0, len(jobs))
	for next := 0; next < len(jobs); {
		var together chunk
		queue := jobs[next].Queue
		for next < len(jobs) && jobs[next].Queue == queue && together.add(entries[next]) {
			next++
		}
		stored, err := c.store(ctx, queue, together.entries)
		if err != nil {
			return receipts, fmt.Errorf("jobd: enqueuing on %q: %w", queue, err)
		}
		receipts = append(receipts, stored...)
	}
	return receipts, nil
}

// Signal sends a signal with a value to the jobs in queue that have this id or ref. If none waits for it yet, jobd keeps
// it for 7 days.
func (c *Client) Signal(ctx context.Context, queue, id, signal string, value any) error {
	if id == "" || signal == "" {
		return fmt.Errorf("jobd: a signal needs a job's id and a name, and has %q and %q", id, signal)
	}
	_, err := c.Enqueue(ctx, Job{Queue: queue, ID: id, Signal: signal, Payload: value})
	return err
}

var queueName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,128}$`)

const maxEntry = 16 << 20

func entryFor(job Job) (json.RawMessage, error) {
	if !queueName.MatchString(job.Queue) {
		return nil, fmt.Errorf("its Queue is %q: give up to 128 letters, digits, _, - and dots", job.Queue)
	}
	job.Queue = ""
	entry, err := job.MarshalJSON()
	if len(entry) > maxEntry {
		return nil, fmt.Errorf("it has %d bytes, over the limit of 16 MiB: store the data elsewhere and pass its address", len(entry))
	}
	return entry, err
}

// traced returns job with the trace context of the job that is running, unless it has its own.
func traced(ctx context.Context, job Job) Job {
	running := Info(ctx).Meta
	if running["traceparent"] == "" || job.Meta["traceparent"] != "" {
		return job
	}
	meta := map[string]string{"traceparent": running["traceparent"]}
	if vendors := running["tracestate"]; vendors != "" {
		meta["tracestate"] = vendors
	}
	maps.Copy(meta, job.Meta)
	job.Meta = meta
	return job
}
