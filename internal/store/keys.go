package store

import (
	"regexp"
	"strings"

	"jobd/internal/lazyregexp"
)

// names spells every top-level key. The scripts add a companion's last part.
type names struct {
	prefix  string
	cluster bool
}

func (n names) shared() string  { return n.prefix + "scheduled:jobs" }
func (n names) version() string { return n.prefix + "jobd:version" }

// companion names a key that is in the same Cluster slot as key.
func (n names) companion(key, part string) string {
	if n.cluster {
		return "{" + key + "}:" + part
	}
	return key + ":" + part
}

// scriptKeys is the KEYS that keygroup.lua expects.
func (n names) scriptKeys(key string) []string {
	return []string{key, n.companion(key, "nothing")}
}

// UseClusterKeys spells keys as on Cluster whatever the URL, and keeps each call within one Cluster slot.
// It is for a server that is sharded behind one address. Call it before the store is shared.
func (s *Store) UseClusterKeys() {
	s.names.cluster = true
	for _, pool := range []*Store{s.work, s.requests} {
		pool.shared = pool.Group(s.names.shared())
	}
}

// The two spellings of a companion, without the prefix or a brace before it.
var (
	plainCompanion  = lazyregexp.New(`(?s)^(queue:[^:{}]+|scheduled:jobs|jobd:cron):(.+)$`)
	taggedCompanion = lazyregexp.New(`(?s)^(queue:[^:{}]+|scheduled:jobs|jobd:cron)\}:(.+)$`)
)

// otherSpelling is how companions start, and how they go on, in the spelling that is not in use.
func (n names) otherSpelling() (start string, rest *regexp.Regexp) {
	if n.cluster {
		return n.prefix, plainCompanion()
	}
	return "{" + n.prefix, taggedCompanion()
}

// OtherSpellingPattern matches, among other keys, all that SplitOtherSpelling accepts.
func (s *Store) OtherSpellingPattern() string {
	start, _ := s.names.otherSpelling()
	return QuoteGlob(start) + "[qsj]*:*:*"
}

// SplitOtherSpelling reads the name of a companion in the spelling that this store does not use.
func (s *Store) SplitOtherSpelling(name string) (key, part string, ok bool) {
	start, pattern := s.names.otherSpelling()
	rest, ok := strings.CutPrefix(name, start)
	m := pattern.FindStringSubmatch(rest)
	if !ok || m == nil {
		return "", "", false
	}
	return s.names.prefix + m[1], m[2], true
}

// QueueKey is the list that holds a queue's waiting jobs.
func (s *Store) QueueKey(name string) string { return s.names.prefix + "queue:" + name }

// InstancesKey is the registry of the fleet's instances.
func (s *Store) InstancesKey() string { return s.names.prefix + "jobd:instances" }

// QueuesKey is the set of the queues that jobd has served.
func (s *Store) QueuesKey() string { return s.names.prefix + "jobd:queues" }

// UnservedKey is the sorted set of the queues that were sent jobs while nobody served them.
func (s *Store) UnservedKey() string { return s.names.prefix + "jobd:unserved" }

// CronKey is the hash of the schedules that are set at run time.
func (s *Store) CronKey() string { return s.names.prefix + "jobd:cron" }

// VersionKey holds the layout's version. It exists once a jobd has run with that prefix.
func VersionKey(prefix string) string { return names{prefix: prefix}.version() }

// QueuePattern is how the companions of all queues are spelled: before, a queue's name,
// between, and then the companion's own part.
func (s *Store) QueuePattern() (before, between string) {
	before, between, _ = strings.Cut(s.names.companion(s.QueueKey("\x00"), ""), "\x00")
	return before, between
}
