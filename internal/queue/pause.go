package queue

import "context"

var pauseScript = loadScript("pause")

// Paused reports whether the queue is paused.
func (q *Queue) Paused(ctx context.Context) (bool, error) {
	return q.store.client.HExists(ctx, q.companion("state"), "paused").Result()
}

// SetPaused stops or resumes claims across the fleet, and reports whether that was a change.
func (q *Queue) SetPaused(ctx context.Context, paused bool) (bool, error) {
	var out struct {
		Changed bool `msgpack:"changed"`
	}
	_, err := pauseScript.Run(ctx, q.store.client, q.keys, map[string]any{"source": q.store.source, "paused": paused}, &out)
	return out.Changed, err
}
