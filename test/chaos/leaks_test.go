package chaos

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

var (
	// admissionsKey matches the sets that outlive their jobs by a window.
	admissionsKey = regexp.MustCompile(`^ratelimit:|:rate:`)
	rankingKey    = regexp.MustCompile(`(^|:)rank:`)
	// earlySignalsKey matches the lists of signals that no job has waited for.
	earlySignalsKey = regexp.MustCompile(`:signal:`)
	// keptKey matches the lists of records, of transcripts and of cron entries' runs, which outlive their jobs.
	keptKey = regexp.MustCompile(`:(records|transcripts)(:\w+)?$|:cron-runs:`)
	// workflowKey matches the keys of families and of suspended jobs.
	workflowKey = regexp.MustCompile(`:(family|members|ends|failed|retrying|awaiting):|:(suspended(:.*)?|families|launching|chores|signals)$`)
	// heldKey matches the keys that exist only while a job holds or awaits something.
	heldKey = regexp.MustCompile(`^lock:|^\{?queue:[^:]+:(slots|held|holder|debounce|debounced|replaced|debouncing):|:(running|turns|blocked)$`)
)

// checkLeaks reports what limits and workflows have left in Redis once every job has ended.
func (w *world) checkLeaks(r *report) {
	for _, in := range w.incidents {
		if len(in.lost) > 0 { // it may have undone a lock's release
			time.Sleep(time.Until(in.to.Add(sharedLockTTL)))
		}
	}
	for _, s := range w.servers {
		if !isPrimary(s) {
			continue
		}
		keys := s.Client.Scan(w.t.Context(), 0, "*", 1000).Iterator()
		for key := range keys.Vals(w.t.Context()) {
			if w.leaked(s.Client, key) {
				r.broken(rowLeaked, 1, "%s %.300s", key, fmt.Sprint(s.Client.HGetAll(w.t.Context(), key).Val()))
			}
		}
		require.NoError(w.t, keys.Err())
	}
}

func (w *world) leaked(node redis.Cmdable, key string) bool {
	ctx := w.t.Context()
	text := func(cmd *redis.StringCmd) string {
		if cmd.Err() != nil {
			require.ErrorIs(w.t, cmd.Err(), redis.Nil)
		}
		return cmd.Val()
	}
	switch {
	case strings.HasPrefix(key, "lock:jobd:"), rankingKey.MatchString(key):
		return false
	case admissionsKey.MatchString(key):
		ttl, err := node.PTTL(ctx, key).Result()
		require.NoError(w.t, err)
		return ttl == -1 || ttl > 2*window
	case earlySignalsKey.MatchString(key):
		ttl, err := node.PTTL(ctx, key).Result()
		require.NoError(w.t, err)
		return ttl == -1
	case strings.Contains(key, ":transcript:"): // One outlasts its job by some seconds, unless that is dead or a cron entry's.
		ttl, err := node.PTTL(ctx, key).Result()
		require.NoError(w.t, err)
		return ttl > time.Minute && text(node.HGet(ctx, key, "cron")) == "" && !strings.Contains(text(node.HGet(ctx, key, "runs")), `"outcome":"dead"`)
	case strings.Contains(key, ":unique:"):
		return strings.HasSuffix(text(node.Get(ctx, key)), " open")
	case strings.Contains(key, ":cache:"):
		return strings.HasPrefix(text(node.Get(ctx, key)), ">")
	case strings.HasSuffix(key, ":state"):
		inLanes := text(node.HGet(ctx, key, "held"))
		return inLanes != "" && inLanes != "0"
	}
	return heldKey.MatchString(key) || workflowKey.MatchString(key)
}
