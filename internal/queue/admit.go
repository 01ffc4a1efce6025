package queue

import (
	"context"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"jobd/internal/job"
)

// uniqueTTL is how long past its due time an unfinished job keeps its value
// without being claimed. It matters only if the job was deleted by hand.
const uniqueTTL = 30 * 24 * time.Hour

// Answer is what Admit says of a job.
type Answer uint8

// The answers.
const (
	Run Answer = iota + 1
	Duplicate
	// Wait means that another job is computing the same result.
	Wait
	Cached
)

// Admission is a claimed job to check, and then the answer.
type Admission struct {
	Claim *Claim
	Job   *job.Job
	// RunFor is the longest that the job is about to run. If it is zero, the cache is left alone.
	RunFor time.Duration

	Answer Answer // zero until it is known
	Result []byte // if Cached
}

// Admit checks up to MaxBatch jobs against their unique values and the cache.
// What it reserves, a job's settlement releases, also after an error here.
func (o *Owner) Admit(ctx context.Context, admissions []*Admission) error {
	for len(admissions) > 0 {
		var rows []any
		for _, a := range admissions {
			rows = appendUnique(rows, a.Job, o.queue.Now())
			if a.Job.Cache == "" || a.RunFor == 0 {
				rows = append(rows, "", "", "")
				continue
			}
			a.Claim.computing = true
			rows = append(rows, cacheName(a.Job.Key, a.Job.Cache), o.computing(a.Claim), (a.RunFor + time.Hour).Milliseconds())
		}
		r, err := o.call(o.queue.call(ctx, admitScript, args{o.name, o.confirmed}.section(rows)...))
		if err != nil {
			return err
		}
		answers := r.list(2)
		for i := range answers {
			switch a := admissions[i]; answers.text(i) {
			case "run":
				a.Answer = Run
			case "duplicate":
				a.Answer = Duplicate
			case "wait":
				a.Answer = Wait
			default:
				a.Answer, a.Result = Cached, answers.bytes(i)[1:]
			}
		}
		admissions = admissions[len(answers):]
	}
	return nil
}

// appendUnique adds the four arguments of accept_unique.
func appendUnique(rows []any, j *job.Job, now time.Time) []any {
	ttl := uniqueTTL + j.UniqueFor + max(0, j.NotBefore().Sub(now))
	return append(rows, j.Unique, j.Ref, j.UniqueFor.Milliseconds(), max(ttl, uniqueTTL).Milliseconds())
}

// computing is what a cache key holds while this claim computes it.
func (o *Owner) computing(c *Claim) string { return ">" + o.name + " " + c.Ticket() }

// cacheName escapes its parts, so that they hold no colon and nothing that a pattern would read.
func cacheName(key, value string) string {
	return "cache:" + url.QueryEscape(key) + ":" + url.QueryEscape(value)
}

// DropCache forgets cached results, and voids runs that are computing them. It
// takes one key or every key (nil), and one value or every value (""). It returns how many.
func (q *Queue) DropCache(ctx context.Context, key *string, value string) (int, error) {
	data, err := json.Marshal(struct {
		Key   *string `json:"key,omitempty"`
		Cache string  `json:"cache,omitempty"`
	}{key, value})
	if err != nil {
		return 0, err
	}
	drop := func(keys []string, last bool) (int, error) {
		if last {
			return q.announce(ctx, keys, announcement{"cache_dropped", string(data)})
		}
		return q.announce(ctx, keys)
	}
	if key != nil && value != "" {
		return drop([]string{q.companion(cacheName(*key, value))}, true)
	}
	parts := []string{globQuoter.Replace(q.companion("cache")), "*", "*"}
	if key != nil {
		parts[1] = url.QueryEscape(*key)
	}
	if value != "" {
		parts[2] = url.QueryEscape(value)
	}
	node, err := q.primary(ctx)
	if err != nil {
		return 0, err
	}
	total := 0
	for cursor := uint64(0); ; {
		var keys []string
		if keys, cursor, err = node.Scan(ctx, cursor, strings.Join(parts, ":"), MaxBatch).Result(); err != nil {
			return total, err
		}
		if len(keys) > 0 || cursor == 0 {
			n, err := drop(keys, cursor == 0)
			if total += n; err != nil {
				return total, err
			}
		}
		if cursor == 0 {
			return total, nil
		}
	}
}
