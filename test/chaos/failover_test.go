package chaos

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/redistest"
	"jobd/internal/sleep"
)

var failovers = []fault{
	{"failover by kill", func(w *world, _ *member, rng *rand.Rand, in *incident) {
		f := w.beginFailover(rng, in)
		f.stopReading()
		f.old.Kill()
		f.readings = append(f.readings, reading{span{to: time.Now()}, notYet, -1}) // Its last writes are unknown.
		w.until("a replica's promotion", func() bool { return w.primaryFor(f.key) != f.old })
		in.to, in.lost = time.Now(), f.lostWrites(w.primaryFor(f.key))
		f.old.Restart()
		w.awaitReplicas()
	}},
	{"manual failover", func(w *world, _ *member, rng *rand.Rand, in *incident) {
		f := w.beginFailover(rng, in)
		w.failover(f.key)
		w.awaitReplicas() // until its demotion, the old primary takes writes
		if f.stopReading(); !w.orderly {
			in.lost = f.lostWrites(w.primaryFor(f.key))
		}
	}},
}

// span is a stretch of time.
type span struct{ from, to time.Time }

// overlaps takes Unix nanoseconds.
func (s span) overlaps(from, to int64) bool {
	return from <= s.to.UnixNano() && s.from.UnixNano() <= to
}

// failover follows a primary that is about to be replaced.
type failover struct {
	key string
	old *redistest.Server
	// The first reading stands for a write that the replica has confirmed.
	readings    []reading
	stopReading func()
}

// reading is how much a primary had sent to its replicas, and how many changes it had made, at some time in a span.
type reading struct {
	span
	offset, changes int64
}

// beginFailover picks a primary, proves that its replicas have all that it wrote before in.from, and starts to take readings.
func (w *world) beginFailover(rng *rand.Rand, in *incident) *failover {
	f := &failover{key: w.pickKey(rng)}
	f.old = w.primaryFor(f.key)
	in.outage, in.late = true, true
	in.rolledBack = w.keysOn(f.old)
	in.claims = w.readClaims(time.Now().Add(lease))
	w.until("the replicas to catch up", func() bool {
		in.from = time.Now()
		return w.write(f.key, "set", "{"+f.key+"}:chaos", 1) == kept
	})
	f.readings = []reading{{span{from: in.from}, 0, -1}}
	ctx, cancel := context.WithCancel(w.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil && f.read() {
			sleep.For(ctx, 10*time.Millisecond)
		}
	}()
	f.stopReading = func() {
		cancel()
		<-done
		f.read()
	}
	return f
}

// keysOn has those of the workloads' keys that a primary does not redirect.
func (w *world) keysOn(primary *redistest.Server) (own []string) {
	ctx, keys, pipe := w.t.Context(), append(w.keys(), w.otherKeys...), primary.Client.Pipeline()
	for _, key := range keys {
		pipe.Exists(ctx, key)
	}
	replies, _ := pipe.Exec(ctx) // Each has its own error.
	for i, reply := range replies {
		if !redis.HasErrorPrefix(reply.Err(), "MOVED") {
			own = append(own, keys[i])
		}
	}
	return own
}

// read reports whether the server may still be a primary.
func (f *failover) read() bool {
	ctx, asked, pipe := context.Background(), time.Now(), f.old.Client.TxPipeline()
	replication, persistence := pipe.Info(ctx, "replication"), pipe.Info(ctx, "persistence")
	_, err := pipe.Exec(ctx)
	last := f.readings[len(f.readings)-1]
	if err != nil || last.offset == notYet {
		return err != nil
	}
	r := reading{span{asked, time.Now()}, infoNumber(replication.Val(), "master_repl_offset"), infoNumber(persistence.Val(), "rdb_changes_since_last_save")}
	if !strings.Contains(replication.Val(), "role:master") {
		r.offset = notYet
	}
	f.readings = append(f.readings, r)
	return r.offset != notYet
}

// lostWrites is when the old primary made changes beyond the offset at which its replica was promoted.
func (f *failover) lostWrites(promoted *redistest.Server) (lost []span) {
	had := max(0, infoNumber(promoted.Client.Info(context.Background(), "replication").Val(), "second_repl_offset")-1)
	for i, r := range f.readings[1:] {
		before := f.readings[i]
		switch n := len(lost); {
		case r.offset <= had || r.changes == before.changes && r.changes >= 0:
		case n > 0 && before.from.Sub(lost[n-1].to) < brief:
			lost[n-1].to = r.to
		default:
			lost = append(lost, span{before.from, r.to})
		}
	}
	return lost
}

// infoNumber is 0 for a field that the answer to INFO lacks.
func infoNumber(info, field string) int64 {
	_, rest, _ := strings.Cut(info, "\n"+field+":")
	text, _, _ := strings.Cut(rest, "\r")
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}

// rolledBack reports whether a failover lost writes that a key's primary took between two times.
func (w *world) rolledBack(key string, from, to int64) bool {
	return slices.ContainsFunc(w.incidents, func(in *incident) bool {
		return slices.ContainsFunc(in.lost, func(lost span) bool { return lost.overlaps(from, to) }) && slices.Contains(in.rolledBack, key)
	})
}

func (w *world) rolledBackAround(r *run, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return w.rolledBack(key, r.Start-int64(startDelay), r.End) })
}
