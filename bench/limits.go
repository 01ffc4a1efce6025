package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	keyPrefix = "tenant-"
	window    = time.Second
)

// drainKeyed drains n jobs, which take the keys in turn, under limits that are too high to bind.
func drainKeyed(l *lab, s store, n, keys, slots int, limits settings) drained {
	done := newLedger(l, n)
	s.load("LPUSH", queueKey, n, jobSize, func(i int) []any {
		return []any{fmt.Appendf(nil, `{"key":"%s%d","payload":%s}`, keyPrefix, i%keys, payload(i, jobSize))}
	})
	queue := noOpWorker(l, done, slots)
	queue["per_key"] = settings{"max_running": slots, "rate": "10000/" + window.String()}
	maps.Copy(queue, limits)
	return timeDrain(l, s, done, func() { startJobd(l, s, settings{queueName: queue}) })
}

func limitsRow(l *lab) {
	var jobd, peer drained
	l.alternate(
		func(l *lab) {
			jobd = drainKeyed(l, startRedis(l), l.size(60_000), 1000, slots, settings{"rate": "1000000/" + window.String()})
		},
		func(l *lab) { peer = drainAsynq(l, l.size(15_000), false) },
	)
	l.report.figure("Drain with a rate and per-key limits over 1,000 keys, against asynq's plain drain", "×", jobd.rate/peer.rate, atLeast(2), none)
	l.report.drain("Drain with limits", "jobd, a rate and per-key limits, 1,000 keys", jobd)
	l.report.drain("Drain with limits", "asynq, no limits", peer)
}

// keysRow gives every job a key of its own, and looks for them once their windows have passed.
func keysRow(l *lab) {
	const manySlots = 1000
	s, n := startRedis(l), l.size(1_000_000)
	jobd := drainKeyed(l, s, n, n, manySlots, nil)
	l.sleep(window + window/10)
	name := number(float64(n)) + " distinct keys"
	l.report.figure("Left in Redis of "+name+", after their window", " entries", float64(s.traces()), atMost(0), none)
	l.report.drain("Drain with limits", "jobd, per-key limits, "+name+", 1,000 slots", jobd)
}

// Rankings name some keys on purpose, in bounded space.
var rankingKey = regexp.MustCompile(`(^|:)rank:`)

// traces counts the Redis keys, fields and members that name a job's key. Streams are capped, and not read.
func (s store) traces() (found int) {
	ctx := s.l.ctx
	keys := s.Client.Scan(ctx, 0, "*", 1000).Iterator()
	for key := range keys.Vals(ctx) {
		if rankingKey.MatchString(key) {
			continue
		}
		kind, err := s.Client.Type(ctx, key).Result()
		s.l.check(err)
		var texts []string
		if read, ok := map[string][]any{
			"hash": {"HKEYS", key}, "zset": {"ZRANGE", key, 0, -1}, "list": {"LRANGE", key, 0, -1}, "set": {"SMEMBERS", key},
		}[kind]; ok {
			texts, err = s.Client.Do(ctx, read...).StringSlice()
			s.l.check(err)
		}
		if kind == "hash" {
			values, err := s.Client.HVals(ctx, key).Result()
			s.l.check(err)
			texts = append(texts, values...)
		}
		found += len(slices.DeleteFunc(append(texts, key), func(text string) bool { return !strings.Contains(text, keyPrefix) }))
	}
	s.l.check(keys.Err())
	return found
}
