package chaos

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/redistest"
)

var (
	processingKey = regexp.MustCompile(`^\{?queue:([^:}]+)\}?:processing:`)
	// jobNumber finds the number in the entry of any workload's job. It finds those of the entry's children too.
	jobNumber = regexp.MustCompile(`"(?:n|id|entry)":"?(\d+)`)
)

// claims is what the fleet's processing lists held, on any server, at some time in a span.
type claims struct {
	span
	// jobs has the numbers for each queue.
	jobs map[string][]int64
}

// readClaims returns nil if that is not known by the deadline. A replica stands in for a primary that has been killed.
func (w *world) readClaims(deadline time.Time) *claims {
	ctx, cancel := context.WithDeadline(w.t.Context(), deadline)
	defer cancel()
	c := &claims{span{from: time.Now()}, map[string][]int64{}}
	for _, s := range w.servers {
		if err := c.read(ctx, s); err != nil && (w.primaryFor == nil || !errors.Is(err, syscall.ECONNREFUSED)) {
			return nil
		}
	}
	if c.to = time.Now(); c.to.After(deadline) {
		return nil
	}
	return c
}

func (c *claims) read(ctx context.Context, s *redistest.Server) error {
	client := redis.NewClient(&redis.Options{Addr: s.Addr, MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true})
	defer client.Close()
	keys, err := client.Keys(ctx, "*:processing:*").Result()
	if err != nil {
		return err
	}
	pipe, lists := client.Pipeline(), map[string]*redis.StringSliceCmd{}
	pipe.ReadOnly(ctx) // A Cluster's replica needs this, and any other server refuses it.
	for _, key := range keys {
		lists[key] = pipe.LRange(ctx, key, 0, -1)
	}
	_, _ = pipe.Exec(ctx)
	for key, list := range lists {
		if list.Err() != nil {
			return list.Err()
		}
		queue := processingKey.FindStringSubmatch(key)[1]
		for _, entry := range list.Val() {
			for _, match := range jobNumber.FindAllStringSubmatch(entry, -1) {
				n, _ := strconv.ParseInt(match[1], 10, 64)
				c.jobs[queue] = append(c.jobs[queue], n)
			}
		}
	}
	return nil
}

// sever is for when an instance has just been kept from Redis for longer than its lease. It notes the jobs
// that the instance can have, before the reaper can take them.
func (w *world) sever(in *incident) {
	in.severed, in.claims = true, w.readClaims(in.from.Add(lease/3))
}

// unclaimed reports whether the processing lists prove that an incident cannot repeat a run. They were read just after
// an instance was severed, or just before a failover, which can also repeat runs that end later.
// Lists that were read while keys were moving prove nothing.
func (w *world) unclaimed(in *incident, r *run) bool {
	c := in.claims
	return c != nil && (in.severed || r.End < c.from.UnixNano()) && !slices.Contains(c.jobs[r.queue], r.Job) &&
		!slices.ContainsFunc(w.incidents, func(other *incident) bool {
			return other.name == migrationName && other.overlaps(c.from.UnixNano(), c.to.UnixNano())
		})
}
