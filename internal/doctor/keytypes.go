package doctor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"

	"jobd/internal/queue/inspect"
	"jobd/internal/store"
	"jobd/internal/web/auth"
)

// microsFrom is past the year 5000 in milliseconds, and in 1973 in microseconds.
const microsFrom = "1e14"

var errEnoughKeys = errors.New("the scan has found as many keys as are reported")

// keyTypes names the keys that hold another type than jobd needs, and the scheduled sets with unlikely scores.
func keyTypes(ctx context.Context, db *store.Store, served []string, limit time.Duration) []Finding {
	fixed := inspect.FixedKeys(db, served)
	for _, name := range auth.FixedKeys(db) {
		fixed = append(fixed, inspect.TypedKey{Name: name, Type: "string"})
	}
	wrong, scores, err := checkKeys(ctx, db.Client(), fixed)
	if err != nil {
		return []Finding{unread(CheckKeyTypes, err)}
	}
	return append(orFine(append(wrong, scanFamilies(ctx, db, served, limit)...), CheckKeyTypes, "jobd's keys have the right types"),
		orFine(scores, CheckScores, "scheduled times are plausible")...)
}

// scanFamilies checks the keys whose names are not fixed.
func scanFamilies(ctx context.Context, db *store.Store, served []string, limit time.Duration) (findings []Finding) {
	deadline := time.Now().Add(limit)
	ctx, stop := context.WithDeadline(ctx, deadline)
	defer stop()
	var mu sync.Mutex
	byKey := map[string]Finding{} // SCAN may show a key twice.
	err := inspect.ScanFamilies(ctx, db, served, func(keys []inspect.TypedKey) error {
		wrong, _, err := checkKeys(ctx, db.Client(), keys)
		mu.Lock()
		defer mu.Unlock()
		for _, f := range wrong {
			if len(byKey) == maxLists {
				return errEnoughKeys
			}
			byKey[f.Subject] = f
		}
		return err
	})
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		findings = append(findings, byKey[key])
	}
	switch {
	case err == nil:
		return findings
	case errors.Is(err, errEnoughKeys):
		return append(findings, warning(CheckKeyTypes, "the scan stopped after %d keys, and there are more", maxLists).fix("deal with these, then run doctor again"))
	case !time.Now().Before(deadline):
		return append(findings, warning(CheckKeyTypes, "the scan was cut short after %s, so some keys were not checked", limit).fix("allow it longer with --scan-time"))
	}
	return append(findings, unread(CheckKeyTypes, err))
}

func checkKeys(ctx context.Context, client redis.UniversalClient, keys []inspect.TypedKey) (wrong, scores []Finding, err error) {
	types, far := make([]*redis.StatusCmd, len(keys)), make([]*redis.IntCmd, len(keys))
	// Each command carries its own error, and a ZCOUNT's is expected on a key of the wrong type.
	_, _ = client.Pipelined(ctx, func(p redis.Pipeliner) error {
		for i, key := range keys {
			if types[i] = p.Type(ctx, key.Name); key.Scheduled {
				far[i] = p.ZCount(ctx, key.Name, microsFrom, "(+inf")
			}
		}
		return nil
	})
	for i, key := range keys {
		switch found, err := types[i].Result(); {
		case err != nil:
			return nil, nil, err
		case found != key.Type && found != "none":
			wrong = append(wrong, failure(CheckKeyTypes, "is a %s where jobd needs a %s", found, key.Type).
				fix("RENAME or delete it, and correct whatever wrote it; if it is another program's, give jobd a prefix").about(spell(key.Name)))
		case found != "zset" || !key.Scheduled:
		case far[i].Err() != nil:
			return nil, nil, far[i].Err()
		case far[i].Val() > 0:
			scores = append(scores, warning(CheckScores, "jobs due thousands of years from now: %d; their scores look like micro- or nanoseconds", far[i].Val()).
				fix("have the producer write Unix seconds, and ZADD these again; ZRANGE with %s +inf BYSCORE lists them", microsFrom).about(key.Name))
		}
	}
	return wrong, scores, nil
}

// spell quotes a name that is not text, such as a wait list's, in the way that redis-cli reads.
func spell(key string) string {
	if utf8.ValidString(key) {
		return key
	}
	return strconv.Quote(key)
}
