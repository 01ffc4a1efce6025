package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobd/internal/fleet"
	"jobd/internal/job"
	"jobd/internal/limit/ratelimit"
	"jobd/internal/plaintext"
	"jobd/internal/store"
)

// askForLimits is for a queue that has jobs which are ready. A limit holds it only if it stops every instance that could start one.
func (q *inquiry) askForLimits(ctx context.Context) error {
	if len(q.able) > 0 {
		full := q.askForMaxRunning()
		if err := q.askForRate(ctx); err != nil {
			return err
		}
		if !full {
			if err := q.askForSlots(ctx); err != nil {
				return err
			}
		}
	}
	// Under per_key every job passes through a lane, so another hold also leaves jobs there.
	// So it may be in a queue whose settings nobody reports.
	keyed := len(q.active) == 0 || slices.ContainsFunc(q.active, func(in server) bool { return in.PerKey != "" })
	explained := func(h Hold) bool { return h.keepsAll() || h.Reason == ReasonBreaker && h.Instances == nil }
	switch {
	case q.status.Held == 0:
	case !keyed && !slices.ContainsFunc(q.holds, func(h Hold) bool { return h.Reason == ReasonIsolating || h.Reason == ReasonRedisError }):
		q.add(ReasonHeld, "jobs wait for a lock or another job")
	case !slices.ContainsFunc(q.holds, explained):
		h := q.add(ReasonHeld, "jobs wait for their key's turn, limit or retry, a lock or another job")
		if n := q.status.Abandoned; n > 0 {
			h.Message += fmt.Sprintf("; the limits count %s that the handler may still be working on", plaintext.Count(n, "abandoned request"))
		}
	}
	return nil
}

func (q *inquiry) askForMaxRunning() (reached bool) {
	s, limit := q.status, 0
	for _, in := range q.able {
		if in.MaxRunning == 0 || s.Processing+s.Abandoned < in.MaxRunning {
			return false
		}
		limit = max(limit, in.MaxRunning)
	}
	running := slices.Concat(q.active, q.draining)
	h := q.add(ReasonMaxRunning, "max_running of %d is reached", limit)
	if s.Abandoned > 0 {
		h.Message += fmt.Sprintf(", counting %s that the handler may still be working on", plaintext.Count(s.Abandoned, "abandoned request"))
	}
	h.Message, h.LongestRunSeconds = h.Message+longestRun(q.now, running), oldestRun(q.now, running).Seconds()
	return true
}

func (q *inquiry) askForRate(ctx context.Context) error {
	var (
		soonest time.Duration
		spent   string
		asked   []fleet.Limits
	)
	for _, in := range q.able {
		if slices.Contains(asked, in.Limits) {
			continue
		}
		asked = append(asked, in.Limits)
		rate, unlimited := ratelimit.ParseRate(in.Rate)
		if unlimited != nil {
			return nil //nolint:nilerr // An instance without a rate reports an empty one.
		}
		d, err := ratelimit.New(q.db.Client(), q.db.Prefix(), cmp.Or(in.RateName, defaultRateName(q.status.Name)), rate).Take(ctx)
		if store.WrongType(err) {
			q.holds = append(q.holds, refusal(err))
			return nil
		}
		if err != nil || d.Remaining > 0 {
			return err
		}
		if spent == "" || d.RetryAfter < soonest {
			spent, soonest = in.Rate, d.RetryAfter
		}
	}
	q.add(ReasonRate, "the rate of %s is spent, and frees in %s", spent, FormatWait(soonest)).RetryAfterSeconds = soonest.Seconds()
	return nil
}

// askForSlots goes by the processing lists, which are exact, and takes from the reports only how many slots there are.
func (q *inquiry) askForSlots(ctx context.Context) error {
	var (
		total, others int
		pool          string
		holders       []server
	)
	for _, in := range q.able {
		if !in.reports {
			return nil
		}
		own, slots := q.status.Claims[in.Name], in.HandlerSlots()
		if in.Workers > 0 {
			slots = min(slots, in.WorkerSlots)
		}
		holders = append(holders, in)
		if own >= min(in.Slots, slots) {
			total += own
			continue
		}
		theirs, siblings, err := q.usedByOthers(ctx, in)
		if err != nil || own+theirs < slots {
			return err
		}
		total, others, pool, holders = total+own+theirs, others+theirs, in.Pool, append(holders, siblings...)
	}
	if total == 0 {
		return nil
	}
	words := fmt.Sprintf("all %d slots are in use", total)
	if total == 1 {
		words = "the only slot is in use"
	}
	if others > 0 {
		words += fmt.Sprintf(", %d by other queues of the pool %s", others, pool)
	}
	q.add(ReasonSlotsFull, "%s%s", words, longestRun(q.now, holders)).LongestRunSeconds = oldestRun(q.now, holders).Seconds()
	return nil
}

// usedByOthers counts the slots that the other queues of an instance's pool have there.
func (q *inquiry) usedByOthers(ctx context.Context, in server) (slots int, siblings []server, err error) {
	var names []string
	for name, service := range in.Services {
		if in.Pool != "" && service.Pool == in.Pool && name != q.status.Name {
			names, siblings = append(names, name), append(siblings, server{Service: service})
		}
	}
	counted, err := q.countAll(ctx, names)
	for _, s := range counted {
		slots += s.Claims[in.Name]
	}
	return slots, siblings, err
}

// oldestRun is the age of the longest run that the instances report, or 0 if all are short.
func oldestRun(now time.Time, servers []server) (age time.Duration) {
	for _, in := range servers {
		if in.OldestRun != 0 {
			age = max(age, now.Sub(time.UnixMilli(in.OldestRun)))
		}
	}
	return age.Truncate(time.Second)
}

// longestRun is oldestRun as the end of a message.
func longestRun(now time.Time, servers []server) string {
	if age := oldestRun(now, servers); age > 0 {
		return "; the longest run has lasted " + job.FormatDuration(age)
	}
	return ""
}

// fleetSettings are those that every instance of a queue has to agree on.
var fleetSettings = []struct {
	name  string
	value func(fleet.Limits) string
}{
	{"max_running", func(l fleet.Limits) string { return strings.TrimPrefix(strconv.Itoa(l.MaxRunning), "0") }},
	{"rate", func(l fleet.Limits) string { return l.Rate }},
	{"rate_name", func(l fleet.Limits) string { return l.RateName }},
	{"per_key", func(l fleet.Limits) string { return l.PerKey }},
}

func (q *inquiry) compareLimits() {
	for _, setting := range fleetSettings {
		var values []string
		having := map[string][]server{}
		for _, in := range q.active {
			if !in.reports {
				continue
			}
			value := cmp.Or(setting.value(in.Limits), "not set")
			if having[value] = append(having[value], in); len(having[value]) == 1 {
				values = append(values, value)
			}
		}
		if len(values) < 2 {
			continue
		}
		for i, value := range values {
			values[i] = value + " on " + listNames(having[value])
		}
		q.add(ReasonMixedConfig, "instances disagree on %s: %s", setting.name, strings.Join(values, "; ")).Partial = true
	}
}
