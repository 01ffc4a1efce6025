package queue

import (
	"context"

	"jobd/internal/script"
)

// RankKey names one of the companions under "rank:", which package ranking owns.
func (q *Queue) RankKey(part string) string { return q.companion("rank:" + part) }

// RunRank runs a script in the queue's slot. Its KEYS are the queue and RankKey(""),
// which never exists and so has Cluster refuse the script while the slot migrates.
func (q *Queue) RunRank(ctx context.Context, s *script.Script, args, result any) error {
	_, err := s.Run(ctx, q.store.client, []string{q.key, q.RankKey("")}, args, result)
	return err
}

// ReadRank reads fields of the hash at RankKey(part).
func (q *Queue) ReadRank(ctx context.Context, part string, fields ...string) ([]any, error) {
	return q.store.client.HMGet(ctx, q.RankKey(part), fields...).Result()
}
