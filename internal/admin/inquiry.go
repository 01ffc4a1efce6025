package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobd/internal/fleet"
	"jobd/internal/plaintext"
	"jobd/internal/queue"
)

// server is an instance that has a queue, and what it says of that.
type server struct {
	*fleet.Instance
	fleet.Service
	// reports is false for an instance that is too old to say more than its queues' names.
	reports bool
}

// inquiry finds the holds of one queue, from its counts and from what its instances report.
type inquiry struct {
	*statusReader
	status Status
	now    time.Time

	// The queue's instances are silent, draining or active. Of the active ones, able has those that no trouble stops.
	silent, draining, active, able []server
	holds                          []Hold
}

func newInquiry(r *statusReader, s Status) *inquiry {
	q := &inquiry{statusReader: r, status: s, now: r.db.Now(), holds: []Hold{}}
	for i := range r.instances {
		in := &r.instances[i]
		if in.Revoked || !slices.Contains(in.Queues, s.Name) {
			continue
		}
		service, reports := in.Services[s.Name]
		if !reports {
			service.Limits = r.fallback[s.Name].Reported(s.Name)
		}
		switch server := (server{in, service, reports}); {
		case in.Silence(q.now) > 0:
			q.silent = append(q.silent, server)
		case service.Draining:
			q.draining = append(q.draining, server)
		default:
			q.active = append(q.active, server)
		}
	}
	q.able = slices.Clone(q.active)
	return q
}

func (q *inquiry) add(reason, format string, args ...any) *Hold {
	q.holds = append(q.holds, Hold{Reason: reason, Message: fmt.Sprintf(format, args...)})
	return &q.holds[len(q.holds)-1]
}

func (q *inquiry) run(ctx context.Context) ([]Hold, error) {
	s := q.status
	if s.Paused {
		q.add(ReasonPaused, "paused")
	}
	q.askWhoServes(ctx)
	q.askForTroubles()
	if s.HoldSeconds > 0 {
		left := FormatWait(time.Duration(s.HoldSeconds * float64(time.Second)))
		q.add(ReasonHold, "a job's wait holds it for %s more; `jobd queue resume %s` lifts that", left, s.Name).RetryAfterSeconds = s.HoldSeconds
	}
	if s.Waiting+s.Held > 0 {
		if err := q.askForLimits(ctx); err != nil {
			return nil, err
		}
	}
	q.compareLimits()
	return q.holds, nil
}

func (q *inquiry) askWhoServes(ctx context.Context) {
	s, nobody := q.status, len(q.active) == 0 && q.status.Pending() > 0
	live := len(q.active) + len(q.draining)
	var lost []server
	claims := 0
	for _, in := range q.silent {
		if in.Running(q.now) {
			live++
		}
		if n := s.Claims[in.Name]; n > 0 || nobody && in.Running(q.now) {
			lost, claims = append(lost, in), claims+n
		}
	}
	// While Redis takes no writes, no instance can renew its lease or say so.
	if len(q.active)+len(q.draining) == 0 && s.Pending()+s.Processing > 0 {
		if err := queue.New(q.db, s.Name).RefusesWrites(ctx); err != nil {
			q.holds = append(q.holds, refusal(err))
			return
		}
	}
	switch {
	case live == 0 && s.Pending()+s.Processing > 0:
		q.add(ReasonUnserved, "no live instance serves it")
	case nobody && len(q.draining) > 0:
		q.add(ReasonDraining, "a shutdown or a reload waits for its running jobs to end%s", longestRun(q.now, q.draining)).Instances = namesOf(q.draining)
	}
	if len(lost) > 0 {
		who, has := "instance", "has"
		if len(lost) > 1 {
			who, has = "instances", "have"
		}
		h := q.add(ReasonNoHeartbeat, "%s %s %s sent no heartbeat for %s", who, listNames(lost), has, FormatWait(lost[0].Silence(q.now)))
		if h.Instances, h.Partial = namesOf(lost), len(q.active) > 0; claims > 0 {
			h.Message += fmt.Sprintf(", and %s %s that a leader recovers once the lease has lapsed", has, plaintext.Count(claims, "job"))
		}
	}
}

func (q *inquiry) askForTroubles() {
	quoting := func(reason, words, text string) Hold {
		return Hold{Reason: reason, Message: words + ": " + text, Error: text}
	}
	q.findTrouble(func(in server) (Hold, bool) { return refusalOf(in.RedisError), in.RedisError != "" })
	q.findTrouble(func(in server) (Hold, bool) {
		return quoting(ReasonHandlerDown, "the handler is down", in.HandlerError), in.HandlerError != ""
	})
	q.findTrouble(func(in server) (Hold, bool) {
		return quoting(ReasonBreaker, "the breaker is open, as the handler says that it is unavailable", in.Breaker), in.Breaker != ""
	})
	q.findTrouble(func(in server) (Hold, bool) {
		return Hold{Reason: ReasonIsolating, Message: "jobs that were running in a crash are tried apart, to find the one that caused it"}, in.Isolating
	})

	// Remote workers need not dial every instance, so it is no trouble if only some have none.
	before := len(q.able)
	q.able = slices.DeleteFunc(q.able, func(in server) bool { return slices.Contains(in.NoWorker, q.status.Name) })
	isBroken := slices.ContainsFunc(q.holds, func(h Hold) bool { return h.Reason == ReasonHandlerDown })
	if len(q.able) == 0 && before > 0 && q.status.Pending() > 0 && !isBroken {
		q.add(ReasonNoWorker, "no remote worker is connected; start one with `jobd work`")
	}
	for i := range q.holds {
		if h := &q.holds[i]; h.Instances != nil && len(q.able) == 0 && h.Reason != ReasonNoHeartbeat {
			h.Partial = false
		}
	}
	q.askForKeys()
}

// findTrouble adds one hold for the instances that have a kind of trouble, in the words of the first.
func (q *inquiry) findTrouble(of func(server) (Hold, bool)) {
	var troubled []server
	q.able = slices.DeleteFunc(q.able, func(in server) bool {
		_, has := of(in)
		if has {
			troubled = append(troubled, in)
		}
		return has
	})
	if len(troubled) == 0 {
		return
	}
	h, _ := of(troubled[0])
	if h.Instances, h.Partial = namesOf(troubled), len(troubled) < len(q.active); h.Partial {
		h.Message = fmt.Sprintf("on %d of %d instances (%s), %s", len(troubled), len(q.active), listNames(troubled), h.Message)
	}
	q.holds = append(q.holds, h)
}

// askForKeys names the keys whose breakers are open. Each instance knows those that it has probed lately.
func (q *inquiry) askForKeys() {
	if len(q.able) == 0 || q.status.Pending() == 0 {
		return
	}
	in := slices.MaxFunc(q.able, func(a, b server) int { return a.KeysDown - b.KeysDown })
	if in.KeysDown == 0 {
		return
	}
	keys := fmt.Sprintf("key %q", in.KeyDown)
	if in.KeysDown > 1 {
		keys += " and " + plaintext.Count(in.KeysDown-1, "other key")
	}
	h := q.add(ReasonBreaker, "the breaker is open for %s: %s", keys, in.KeyError)
	h.Error, h.Partial = in.KeyError, true
}

func namesOf(servers []server) (names []string) {
	for _, in := range servers {
		names = append(names, in.Name)
	}
	return names
}

// listNames names the first few instances.
func listNames(servers []server) string {
	const most = 3
	text := strings.Join(namesOf(servers[:min(len(servers), most)]), ", ")
	if len(servers) > most {
		text += fmt.Sprintf(" and %d more", len(servers)-most)
	}
	return text
}
