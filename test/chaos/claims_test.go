package chaos

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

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
	mu sync.Mutex
	// jobs has the numbers for each queue.
	jobs map[string][]int64
}

// readClaims returns nil if that is not known by the deadline. A replica stands in for a primary that has been killed.
func (w *world) readClaims(deadline time.Time) *claims {
	ctx, cancel := context.WithDeadline(w.t.Context(), deadline)
	defer cancel()
	c := &claims{span: span{from: time.Now()}, jobs: map[string][]int64{}}
	var readers errgroup.Group
	for _, s := range w.servers {
		readers.Go(func() error {
			if err := c.read(ctx, s); w.primaryFor == nil || !errors.Is(err, syscall.ECONNREFUSED) {
				return err
			}
			return nil
		})
	}
	if readers.Wait() != nil {
		return nil
	}
	if c.to = time.Now(); c.to.After(deadline) {
		return nil
	}
	return c
}

func (c *claims) read(ctx context.Context, s *redistest.Server) error {
	client := redis.NewClient(&redis.Options{Addr: s.Addr, Protocol: 2, DisableIdentity: true, MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true})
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
	c.mu.Lock()
	defer c.mu.Unlock()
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
	in.severed, in.claims = true, w.readClaims(in.from.Add(lease/2))
}

// unclaimed reports whether the processing lists prove that an incident cannot repeat a run: they lacked its job just
// after the instance was severed, or at some time between the run's end and the incident.
func (w *world) unclaimed(in *incident, r *run) bool {
	return slices.ContainsFunc(w.incidents, func(other *incident) bool {
		c := other.claims
		if c == nil {
			return false
		}
		inTime := other == in && in.severed || r.End < c.from.UnixNano() && c.to.Before(in.from)
		// A list that moves between two servers can be missed.
		return inTime && !slices.Contains(c.jobs[r.queue], r.Job) && !slices.ContainsFunc(w.incidents, func(move *incident) bool {
			return move.moved == "queue:"+r.queue && move.overlaps(c.from.UnixNano(), c.to.UnixNano())
		})
	})
}
