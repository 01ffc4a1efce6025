package chaos

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	processingKey = regexp.MustCompile(`^\{?queue:([^:}]+)\}?:processing:`)
	// jobNumber finds the number in the entry of any workload's job. It finds those of the entry's children too.
	jobNumber = regexp.MustCompile(`"(?:n|id|entry)":"?(\d+)`)
)

// claims is what the fleet's processing lists held just before a fault.
type claims struct {
	span
	// jobs has the numbers for each queue.
	jobs map[string][]int64
}

// readClaims returns nil if a server does not answer.
func (w *world) readClaims() *claims {
	ctx, cancel := context.WithTimeout(w.t.Context(), brief)
	defer cancel()
	c := &claims{span{from: time.Now()}, map[string][]int64{}}
	for _, s := range w.servers {
		role, err := s.Client.Do(ctx, "role").Slice()
		if err != nil {
			return nil
		} else if role[0] != "master" {
			continue
		}
		keys, err := s.Client.Keys(ctx, "*:processing:*").Result()
		pipe, lists := s.Client.Pipeline(), map[string]*redis.StringSliceCmd{}
		for _, key := range keys {
			lists[key] = pipe.LRange(ctx, key, 0, -1)
		}
		if _, failure := pipe.Exec(ctx); err != nil || failure != nil {
			return nil
		}
		for key, list := range lists {
			queue := processingKey.FindStringSubmatch(key)[1]
			for _, entry := range list.Val() {
				for _, match := range jobNumber.FindAllStringSubmatch(entry, -1) {
					n, _ := strconv.ParseInt(match[1], 10, 64)
					c.jobs[queue] = append(c.jobs[queue], n)
				}
			}
		}
	}
	c.to = time.Now()
	return c
}

// settledBefore reports whether a run had ended, and its job had left the processing lists, before a fault.
// Lists that were read during another fault's outage prove nothing.
func (w *world) settledBefore(in *incident, r *run) bool {
	c := in.claims
	return c != nil && r.End < c.from.UnixNano() && !slices.Contains(c.jobs[r.queue], r.Job) &&
		!slices.ContainsFunc(w.incidents, func(other *incident) bool {
			return other != in && other.outage && other.overlaps(c.from.UnixNano(), c.to.UnixNano())
		})
}
