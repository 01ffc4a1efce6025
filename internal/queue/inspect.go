package queue

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
)

// TypedKey is a name in Redis and what jobd keeps under it.
type TypedKey struct {
	Name string
	Type string // as TYPE spells it
	// Timetable marks a sorted set whose scores are times that a producer may have written.
	Timetable bool
}

// fixedCompanions has the type of each key that any queue may have.
var fixedCompanions = map[string]string{
	"blocked": "zset", "cancel": "set", "dead": "list", "events": "stream", "outbox": "list",
	"running": "hash", "scheduled": "zset", "state": "hash", "tally": "hash", "turns": "zset",
	"abandoned": "zset", "expiring": "zset", "lost": "string", "waits": "zset",
	"rank:history:10s": "hash", "rank:history:5m": "hash",
}

// companionFamilies has the type of the keys that are named FAMILY:SOMETHING.
var companionFamilies = map[string]string{
	"held": "list", "processing": "list", "slots": "hash",
	"abandoned": "zset", "rate": "zset", "waiting-keys": "zset",
	"breaker": "string", "cache": "string", "cancelled": "string", "cron": "string", "reply": "string",
	"result": "string", "sent": "string", "stream": "string", "trial": "string", "unique": "string",
}

// ScanFamilies finds the keys of these queues whose names are not fixed, such as a key's
// lane. It calls visit with a batch at a time, on Cluster for all primaries at once.
func (s *Store) ScanFamilies(ctx context.Context, queues []string, visit func([]TypedKey) error) error {
	head, middle, _ := strings.Cut(s.names.companion(s.names.queue("\x00"), ""), "\x00")
	return s.EachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		for cursor := uint64(0); ; {
			names, next, err := node.Scan(ctx, cursor, globQuoter.Replace(head)+"*", MaxBatch).Result()
			if err != nil {
				return err
			}
			var keys []TypedKey
			for _, name := range names {
				queue, part, _ := strings.Cut(name[len(head):], middle)
				family, _, ok := strings.Cut(part, ":")
				if kind := companionFamilies[family]; ok && kind != "" && slices.Contains(queues, queue) {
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
func (s *Store) FixedKeys(queues []string) []TypedKey {
	n := s.names
	keys := []TypedKey{
		{Name: n.version(), Type: "string"},
		{Name: n.instances(), Type: "hash"}, {Name: n.queues(), Type: "set"},
		{Name: n.shared(), Type: "zset", Timetable: true}, {Name: s.shared.companion("outbox"), Type: "list"},
	}
	for _, name := range queues {
		q := s.Queue(name)
		keys = append(keys, TypedKey{Name: q.key, Type: "list"})
		for _, part := range slices.Sorted(maps.Keys(fixedCompanions)) {
			keys = append(keys, TypedKey{Name: q.companion(part), Type: fixedCompanions[part], Timetable: part == "scheduled"})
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
}

var lookalike = regexp.MustCompile(`(?s)^([^{}]*?)queue:([^:]+)(:processing)?$`)

// ParseLookalike reads a key's name. It refuses the companions of queues.
func (s *Store) ParseLookalike(key string) (Lookalike, bool) {
	m := lookalike.FindStringSubmatch(key)
	if m == nil || job.CheckQueueName(m[2]) != nil {
		return Lookalike{}, false
	}
	// A queue with a name such as "mail-queue" has companions that read as queues too.
	if strings.Contains(strings.TrimPrefix(m[1], s.names.prefix), "queue:") {
		return Lookalike{}, false
	}
	return Lookalike{Prefix: m[1], Queue: m[2], Processing: m[3] != ""}, true
}

// VersionKey is a key that exists once a jobd has run with that prefix.
func (l Lookalike) VersionKey() string { return names{prefix: l.Prefix}.version() }

// QueueKey is the list that holds a queue's waiting jobs.
func (s *Store) QueueKey(name string) string { return s.names.queue(name) }
