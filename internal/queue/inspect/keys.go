package inspect

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/store"
)

// TypedKey is a name in Redis and what jobd keeps under it.
type TypedKey struct {
	Name string
	Type string // as TYPE spells it
	// Scheduled is set for a sorted set whose scores are times that a producer may have written.
	Scheduled bool
}

// fixedCompanions has the type of each key that any queue may have.
var fixedCompanions = map[string]string{
	"blocked": "zset", "cancel": "set", "dead": "list", "events": "stream", "outbox": "list",
	"running": "hash", "scheduled": "zset", "state": "hash", "tally": "hash", "turns": "zset",
	"abandoned": "zset", "expiring": "zset", "lost": "string", "waits": "zset", "arrivals": "zset", "priorities": "zset",
	"index:times": "zset", "index:ids": "zset", "index:retries": "zset", "index:doubt": "string",
	"suspended": "hash", "suspended:order": "zset", "suspended:timers": "zset", "suspended:ids": "zset", "suspended:signals": "hash",
	"suspended:awaiting": "zset",
	"signals":            "list", "families": "zset", "launching": "list", "chores": "zset", "outbox:new": "list",
	"records": "list", "records:names": "hash", "records:batches": "list", "transcripts": "zset", "transcripts:sizes": "hash", "transcripts:ends": "zset",
	"rank:history:10s": "hash", "rank:history:5m": "hash",
}

// companionFamilies has the type of the keys that are named FAMILY:SOMETHING.
var companionFamilies = map[string]string{
	"held": "list", "processing": "list", "slots": "hash",
	"abandoned": "zset", "rate": "zset", "waiting-keys": "zset", "turns": "zset",
	"debounce": "string", "debounced": "string", "replaced": "hash", "debouncing": "string", "holder": "string",
	"family": "hash", "members": "list", "ends": "hash", "failed": "zset", "retrying": "zset",
	"signal": "list", "hold": "string", "progress": "string", "transcript": "hash", "cron-runs": "list",
	"breaker": "string", "cache": "string", "cancelled": "string", "cron": "string", "reply": "string",
	"result": "string", "sent": "string", "stream": "string", "trial": "string", "unique": "string",
}

// ScanFamilies finds the keys of these queues whose names are not fixed, such as a key's
// lane. It calls visit with a batch at a time, on Cluster for all primaries at once.
func ScanFamilies(ctx context.Context, db *store.Store, queues []string, visit func([]TypedKey) error) error {
	head, middle := db.QueuePattern()
	return db.EachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		for cursor := uint64(0); ; {
			names, next, err := node.Scan(ctx, cursor, store.QuoteGlob(head)+"*", queue.MaxBatch).Result()
			if err != nil {
				return err
			}
			var keys []TypedKey
			for _, name := range names {
				queueName, part, _ := strings.Cut(name[len(head):], middle)
				family, _, ok := strings.Cut(part, ":")
				if kind := companionFamilies[family]; ok && kind != "" && slices.Contains(queues, queueName) {
					keys = append(keys, TypedKey{Name: name, Type: kind})
				}
			}
			if err := visit(keys); err != nil || next == 0 {
				return err
			}
			cursor = next
		}
	})
}

// FixedKeys lists the keys with fixed names that the store and these queues use.
func FixedKeys(db *store.Store, queues []string) []TypedKey {
	keys := []TypedKey{
		{Name: store.VersionKey(db.Prefix()), Type: "string"},
		{Name: db.InstancesKey(), Type: "hash"}, {Name: db.QueuesKey(), Type: "set"}, {Name: db.UnservedKey(), Type: "zset"},
		{Name: db.Shared().Key(), Type: "zset", Scheduled: true}, {Name: db.Shared().Companion("outbox"), Type: "list"},
	}
	schedules := db.Group(db.CronKey())
	keys = append(keys, TypedKey{Name: schedules.Key(), Type: "hash"},
		TypedKey{Name: schedules.Companion("jobs"), Type: "hash"}, TypedKey{Name: schedules.Companion("clock"), Type: "hash"},
		TypedKey{Name: schedules.Companion("due"), Type: "zset"}, TypedKey{Name: schedules.Companion("names"), Type: "zset"})
	for _, part := range []string{"index:times", "index:ids", "index:retries", "index:doubt"} {
		keys = append(keys, TypedKey{Name: db.Shared().Companion(part), Type: fixedCompanions[part]})
	}
	for _, name := range queues {
		q := queue.New(db, name)
		keys = append(keys, TypedKey{Name: q.Key(), Type: "list"})
		for _, part := range slices.Sorted(maps.Keys(fixedCompanions)) {
			keys = append(keys, TypedKey{Name: q.Companion(part), Type: fixedCompanions[part], Scheduled: part == "scheduled"})
		}
	}
	return keys
}

// LookalikePattern matches every key that ParseLookalike accepts, and others.
const LookalikePattern = "*queue:*"

// Lookalike is a key that is named like a queue under some prefix.
type Lookalike struct {
	Prefix, Queue string
	// Processing is for queue:Q:processing, which other programs use and jobd does not.
	Processing bool
	// Misnamed is for a list under jobd's own prefix whose name no queue can have.
	Misnamed bool
}

var lookalike = regexp.MustCompile(`(?s)^([^{}]*?)queue:([^:]+)(:processing)?$`)

// ParseLookalike reads a key's name. It refuses the companions of queues.
func ParseLookalike(db *store.Store, key string) (Lookalike, bool) {
	name, ours := strings.CutPrefix(key, db.QueueKey(""))
	// A list in the place of a companion is for the check of types to explain.
	if _, part, _ := strings.Cut(name, ":"); ours && queue.IsMisnamed(name) && fixedCompanions[part] == "" {
		return Lookalike{Prefix: db.Prefix(), Queue: name, Misnamed: true}, true
	}
	m := lookalike.FindStringSubmatch(key)
	if m == nil || job.CheckQueueName(m[2]) != nil {
		return Lookalike{}, false
	}
	// A queue with a name such as "mail-queue" has companions that read as queues too.
	if strings.Contains(strings.TrimPrefix(m[1], db.Prefix()), "queue:") {
		return Lookalike{}, false
	}
	return Lookalike{Prefix: m[1], Queue: m[2], Processing: m[3] != ""}, true
}

// VersionKey is a key that exists once a jobd has run with that prefix.
func (l Lookalike) VersionKey() string { return store.VersionKey(l.Prefix) }
