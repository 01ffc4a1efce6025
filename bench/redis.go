package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/redistest"
)

const (
	queueName = "bench"
	queueKey  = "queue:" + queueName
	loadBytes = 150_000 // in one command that loads jobs
	longPing  = 20      // milliseconds, from which a PING is explained
)

// store is one run's private Redis.
type store struct {
	*redistest.Server
	l *lab
}

func startRedis(l *lab) store {
	return store{redistest.Start(l, "--appendfsync", "everysec", "--latency-monitor-threshold", fmt.Sprint(longPing)), l}
}

// addrAt is an address from which Redis is a round trip of that length away.
func (s store) addrAt(distance time.Duration) string {
	if distance == 0 {
		return s.Addr
	}
	proxy := redistest.NewProxy(s.l, s.Addr)
	proxy.Delay(distance)
	return proxy.Addr
}

func (s store) count(cmd *redis.IntCmd) int {
	s.l.check(cmd.Err())
	return int(cmd.Val())
}

func (s store) waiting() int { return s.count(s.Client.LLen(s.l.ctx, queueKey)) }

// load sends the command with the arguments of jobs 0 to n-1, in batches.
func (s store) load(command, key string, n, size int, arguments func(n int) []any) {
	for i := 0; i < n; {
		args := []any{command, key}
		for end := min(n, i+max(1, loadBytes/size)); i < end; i++ {
			args = append(args, arguments(i)...)
		}
		s.l.check(s.Client.Do(s.l.ctx, args...).Err())
	}
	s.rest()
}

func (s store) push(n, size int) {
	s.load("LPUSH", queueKey, n, size, func(i int) []any { return []any{entry(i, size)} })
}

// rest waits for an AOF rewrite that loading set off, which is no part of what is measured.
func (s store) rest() {
	s.l.await("the AOF rewrite", 20*time.Millisecond, func() bool {
		return s.number("persistence", "aof_rewrite_in_progress", "aof_rewrite_scheduled") == 0
	})
}

func (s store) info(section string) map[string]string {
	text, err := s.Client.Info(s.l.ctx, section).Result()
	s.l.check(err)
	fields := map[string]string{}
	for lines := bufio.NewScanner(strings.NewReader(text)); lines.Scan(); {
		name, value, _ := strings.Cut(lines.Text(), ":")
		fields[name] = value
	}
	return fields
}

// number is the sum of some INFO fields.
func (s store) number(section string, names ...string) (sum float64) {
	fields := s.info(section)
	for _, name := range names {
		value, err := strconv.ParseFloat(fields[name], 64)
		s.l.check(err)
		sum += value
	}
	return sum
}

func (s store) cpuSeconds() float64 { return s.number("cpu", "used_cpu_sys", "used_cpu_user") }

// calls is how often Redis has had a command.
func (s store) calls(command string) (n float64) {
	_, _ = fmt.Sscanf(s.info("commandstats")["cmdstat_"+command], "calls=%f", &n) // It is absent until there is one.
	return n
}

// commands is how many commands Redis has had apart from SCAN, and how many SCANs.
func (s store) commands() (others, scans float64) {
	scans = s.calls("scan")
	return s.number("stats", "total_commands_processed") - scans, scans
}

// Redis removes an empty collection, so a key like these exists only while it holds a job.
var jobKey = regexp.MustCompile(`^(\{?queue:[^:]+(:processing:.+|:held:.*|:blocked|:suspended|:family:.+|:outbox|:scheduled|:dead)?|scheduled:jobs|` +
	`asynq:\{default\}:(pending|active|scheduled|retry|archived|t:.+))$`)

// settled reports whether no key holds a job, jobd's or a peer's. It scans, so it is for a drain's end.
func (s store) settled() bool {
	keys := s.Client.Scan(s.l.ctx, 0, "*", 1000).Iterator()
	for key := range keys.Vals(s.l.ctx) {
		if jobKey.MatchString(key) {
			return false
		}
	}
	s.l.check(keys.Err())
	return true
}

// watchPing samples how long a bystander waits for Redis. slowest is in milliseconds.
func (s store) watchPing() (slowest func() float64) {
	s.l.check(s.Client.Do(s.l.ctx, "LATENCY", "RESET").Err())
	var failed error
	peak := s.l.watch(5*time.Millisecond, func() float64 {
		began := time.Now()
		if err := s.Client.Ping(s.l.ctx).Err(); err != nil {
			failed = err
		}
		return milliseconds(time.Since(began))
	})
	return func() float64 {
		ms := peak()
		s.l.check(failed)
		if ms >= longPing {
			fmt.Fprintf(os.Stderr, "a PING took %.0f ms; Redis's longest events: %s\n", ms, s.longestEvents())
		}
		return ms
	}
}

// longestEvents is what Redis's latency monitor has seen, which tells a script from a fork or a write to the AOF.
func (s store) longestEvents() string {
	latest, err := s.Client.Do(s.l.ctx, "LATENCY", "LATEST").Slice()
	s.l.check(err)
	var events []string
	for _, event := range latest {
		if fields, ok := event.([]any); ok && len(fields) >= 4 {
			events = append(events, fmt.Sprintf("%v %v ms", fields[0], fields[3]))
		}
	}
	return cmp.Or(strings.Join(events, ", "), "none")
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
