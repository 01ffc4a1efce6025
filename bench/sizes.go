package main

import (
	"fmt"
	"strings"
	"time"
)

// A shape is a kind of payload, and how many of them each side drains.
type shape struct {
	name        string
	members     string // what follows the job's number
	jobd, asynq int
	distance    time.Duration // of Redis, as a round trip
}

func (s shape) payload(n int) []byte { return fmt.Appendf(nil, `{"n":%d,%s}`, n, s.members) }

// textOf is a member that repeats a piece up to about size bytes.
func textOf(piece string, size int) string {
	return `"text":"` + strings.Repeat(piece, size/len(piece)) + `"`
}

func shapes() []shape {
	const prose, record, far = "Thank you for your order of today. ", `{"sku":"A-1042","count":3,"price":19.9,"gift":false},`, 2 * time.Millisecond
	return []shape{
		{"1 KB of text", textOf(prose, 1000), 50_000, 6_000, 0},
		{"1 KB with members named `priority` and `delay`", `"priority":"high","delay":5,` + textOf(prose, 1000), 50_000, 6_000, 0},
		{"1 KB of text with those words", textOf(`a unique delay, \"priority\" mail; `, 1000), 50_000, 6_000, 0},
		{"1 KB of text that is not ASCII", textOf("Grüße, 世界, привет 🙂 ", 1000), 50_000, 6_000, 0},
		{"1 KB of the same in `\\u` escapes", textOf(`Gr\u00fc\u00dfe, \u4e16\u754c \ud83d\ude42 `, 1000), 50_000, 6_000, 0},
		{"1 KB nested 250 deep", `"tree":` + strings.Repeat(`{"a":[`, 125) + strings.Repeat(`]}`, 125), 50_000, 6_000, 0},
		{"10 KB of text", textOf(prose, 10_000), 10_000, 4_000, 0},
		{"10 KB of small objects", `"items":[` + strings.Repeat(record, 10_000/len(record)) + `{}]`, 10_000, 4_000, 0},
		{"1 MB of text", textOf(prose, 1_000_000), 100, 100, 0},
		{"150 bytes, Redis 2 ms away", textOf("x", 115), 20_000, 400, far},
		{"10 KB of text, Redis 2 ms away", textOf(prose, 10_000), 5_000, 400, far},
		{"1 MB of text, Redis 2 ms away", textOf(prose, 1_000_000), 60, 60, far},
	}
}

// sizesRow drains payloads other than the usual one. jobd checks and searches their bytes, which asynq only carries.
func sizesRow(l *lab) {
	for _, c := range shapes() {
		var jobd, peer drained
		l.alternate(
			func(l *lab) {
				s, n := startRedis(l), l.size(c.jobd)
				done := newLedger(l, n)
				s.load("LPUSH", queueKey, n, len(c.members), func(i int) []any { return []any{fmt.Appendf(nil, `{"payload":%s}`, c.payload(i))} })
				url := "redis://" + s.addrAt(c.distance)
				jobd = timeDrain(l, s, done, func() { startJobdAt(l, url, settings{queueName: noOpWorker(l, done, slots)}) })
			},
			func(l *lab) {
				peer = asynqRun{slots: slots, payload: c.payload, distance: c.distance}.drain(l, l.size(c.asynq))
			},
		)
		jobd.details = []detail{{"asynq's jobs/s", peer.rate}, {"asynq's µs", peer.redisCPU}, {"Rate against asynq's", jobd.rate / peer.rate}}
		l.report.drain("Payload", c.name, jobd)
	}
}
