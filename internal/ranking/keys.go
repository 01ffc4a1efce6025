package ranking

import (
	"context"

	"jobd/internal/queue"
	"jobd/internal/store/script"
)

// rankKey names one of the queue's companions under "rank:".
func rankKey(q *queue.Queue, part string) string { return q.Companion("rank:" + part) }

// runScript runs a script in the queue's Cluster slot. Its KEYS are the queue and rankKey(""),
// which never exists and so has Cluster refuse the script while that migrates.
func runScript(ctx context.Context, q *queue.Queue, s *script.Script, args, result any) error {
	_, err := s.Run(ctx, q.Client(), []string{q.Key(), rankKey(q, "")}, args, result)
	return err
}

// readFields reads fields of the hash at rankKey(part).
func readFields(ctx context.Context, q *queue.Queue, part string, fields ...string) ([]any, error) {
	return q.Client().HMGet(ctx, rankKey(q, part), fields...).Result()
}
