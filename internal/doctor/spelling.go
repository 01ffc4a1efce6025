package doctor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/lazyregexp"
	"jobd/internal/store"
)

// withJobs matches the last part of the name of a companion that holds jobs.
var withJobs = lazyregexp.New(`^(?:scheduled|blocked|dead|suspended|signals|outbox|outbox:new|jobs)$|^(?:held|processing|members):`)

// Spelling finds jobs that jobd cannot see, because their keys have Cluster's spelling where it uses the plain one,
// or the reverse. It scans for at most limit, and has no finding if it finds none.
func Spelling(ctx context.Context, db *store.Store, limit time.Duration) (findings []Finding) {
	ctx, stop := context.WithTimeout(ctx, limit)
	defer stop()
	var mu sync.Mutex
	right := map[string]string{}
	// A scan that is refused or cut short is reported by the one for stray lists.
	_ = db.EachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		for key := range node.Scan(ctx, 0, db.OtherSpellingPattern(), store.ScanCount).Iterator().Vals(ctx) {
			if main, part, ok := db.SplitOtherSpelling(key); ok && withJobs().MatchString(part) {
				mu.Lock()
				if len(right) < maxLists {
					right[key] = db.Group(main).Companion(part)
				} else {
					stop()
				}
				mu.Unlock()
			}
		}
		return nil
	})
	for _, key := range slices.Sorted(maps.Keys(right)) {
		findings = append(findings, warning(CheckSpelling, "holds jobs that jobd does not see, since it spells this key %s", spell(right[key])).
			fix(`move them there, and correct any producer that writes this key; see "Changing the spelling" in docs/hosted.md`).about(spell(key)))
	}
	return findings
}
