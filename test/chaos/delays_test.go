package chaos

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"

	"jobd/internal/sleep"
	"jobd/internal/store/redisconn"
)

const (
	probeEvery = 100 * time.Millisecond
	// slowProbe is a quarter of the time that a remote job's lock leaves for its renewal, which can take several round trips.
	slowProbe = 150 * time.Millisecond

	// Each of these is part of a line of jobd's log.
	saysLockAtRisk = "stopping a job whose lock cannot be kept"
	saysLeaseLost  = "lost the lease"
	saysUnsettled  = "leaving jobs unsettled"
	saysGraceOver  = "stopping the jobs that still run"
	saysStopping   = "stopping a worker"

	stallName = "stall of a busy machine"
)

// probe asks a member's instance for its health, and every primary for a PING through the member's proxy, until ctx ends.
// It notes when that was slow. It uses none of jobd's connections, so a wait that is jobd's own doing does not show.
func (s *member) probe(ctx context.Context) {
	target, err := redisconn.Parse(s.proxy.URL)
	if !assert.NoError(s.w.t, err) {
		return
	}
	client, api := target.Serial(), newAPIClient()
	defer client.Close()
	ping := func(ctx context.Context, node *redis.Client) error { return node.Ping(ctx).Err() }
	for last := time.Now(); sleep.For(ctx, probeEvery); last = time.Now() {
		// A refusal takes no time, and is the work of a fault.
		call, cancel := context.WithTimeout(ctx, lease)
		if cluster, isCluster := client.(*redis.ClusterClient); isCluster {
			_ = cluster.ForEachMaster(call, ping)
		} else {
			client.Ping(call)
		}
		cancel()
		_, _, _ = s.w.visit(api, s, http.MethodGet, "/healthz", "")
		if due := last.Add(probeEvery); time.Since(due) > slowProbe {
			s.delays = append(s.delays, span{due, time.Now()})
		}
	}
}

// delays are the slow probes of an instance's member that overlap a span.
func (w *world) delays(process string, during span) []span {
	return slices.DeleteFunc(slices.Clone(w.memberOf[process].delays), func(delay span) bool {
		return !delay.overlaps(during.from.UnixNano(), during.to.UnixNano())
	})
}

// delayBefore is how much of the time before a moment those took up.
func (w *world) delayBefore(process string, at time.Time, length time.Duration) (total time.Duration) {
	for _, delay := range w.delays(process, span{at.Add(-length), at}) {
		total += min(delay.to.Sub(delay.from), at.Sub(delay.from), delay.to.Sub(at.Add(-length)), length)
	}
	return total
}

func (w *world) describeDelays(r *run, near span) (text string) {
	for _, delay := range w.delays(r.process, span{near.from.Add(-lease), near.to}) {
		text += fmt.Sprintf("\n\t  a probe of %s was held up from %s", r.process, w.describeSpan(delay))
	}
	return text
}

func (l logLine) givesUpJobs() bool {
	return strings.Contains(l.message, saysLeaseLost) || strings.HasPrefix(l.message, saysUnsettled)
}

// noteStalls adds an incident wherever an instance says that it lost its lease or left jobs unsettled, no fault had
// severed it, and its probes were held up for at least half of the time that it had for a heartbeat.
func (w *world) noteStalls() {
	for _, process := range w.processes {
		for _, line := range w.logOf(process) {
			if !line.givesUpJobs() || w.delayBefore(process, line.at, 2*lease) < lease/3 {
				continue
			}
			if !slices.ContainsFunc(w.incidents, func(in *incident) bool {
				return in.process == process && w.severs(in) && in.overlaps(line.at.Add(-startDelay).UnixNano(), line.at.UnixNano())
			}) {
				w.record(&incident{name: stallName, span: span{line.at.Add(-lease), line.at}, process: process, severed: true, late: true})
			}
		}
	}
}

// stoppedForLock reports whether, about the end of some runs, their instance stopped a job of one of these queues because its
// lock was at risk, and whether a fault or a slow probe shows that a renewal could not get through. The first run ended last.
func (w *world) stoppedForLock(runs []*run, queues ...string) bool {
	r, first := runs[0], slices.MinFunc(runs, func(a, b *run) int { return cmp.Compare(a.Start, b.Start) })
	near := span{time.Unix(0, max(first.Start-int64(brief), r.End-int64(lease))), time.Unix(0, r.End).Add(startDelay)}
	return slices.ContainsFunc(w.logOf(r.process), func(line logLine) bool {
		if line.message != saysLockAtRisk || !slices.Contains(queues, line.queue) || !near.overlaps(line.at.UnixNano(), line.at.UnixNano()) {
			return false
		}
		return w.delayBefore(r.process, line.at, sharedLockTTL) > 0 || slices.ContainsFunc(w.incidents, func(in *incident) bool {
			return (in.outage || in.process == r.process) && in.overlaps(line.at.Add(-sharedLockTTL).UnixNano(), line.at.UnixNano())
		})
	})
}

// stalledLink reports whether a `jobd work` stopped its process at about the time that this was last seen,
// and whether its relay or a slow probe shows that a ping could not be answered in time.
func (w *world) stalledLink(process string, lastSeen time.Time) bool {
	o := w.memberOf[process].outpost
	near := span{lastSeen.Add(-silence), lastSeen.Add(startDelay)}
	held := len(w.delays(process, near)) > 0 || slices.ContainsFunc(o.relay.stalled(), func(stall span) bool {
		return stall.overlaps(near.from.UnixNano(), near.to.UnixNano())
	})
	return held && slices.ContainsFunc(o.names, func(name string) bool {
		return slices.ContainsFunc(w.logOf(name), func(line logLine) bool {
			return strings.HasPrefix(line.message, saysStopping) && line.at.Sub(lastSeen).Abs() < lease
		})
	})
}
