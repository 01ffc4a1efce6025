package queue

import (
	"context"
	"time"

	"jobd/internal/job"
)

const (
	// uniqueTTL is how long past its due time an unfinished job keeps its value
	// without being claimed. It matters only if the job was deleted by hand.
	uniqueTTL = 30 * 24 * time.Hour
	// trialTTL is how long the marker of a trial outlasts an instance that it crashed.
	trialTTL = 7 * 24 * time.Hour
)

var admitScript = loadScript("admit")

// Answer is what Admit says of a job.
type Answer string

// The answers.
const (
	Run       Answer = "run"
	Duplicate Answer = "duplicate"
	// Replaced means that a later job has the debounce name, and Debouncing that an earlier one is running.
	Replaced   Answer = "replaced"
	Debouncing Answer = "debouncing"
	// NameKept means that an earlier job with the debounce name is suspended.
	NameKept Answer = "name_kept"
	// Computing means that another job is computing the same result.
	Computing Answer = "computing"
	Cached    Answer = "cached"
	// Behind means that an earlier job waits for the same lock.
	Behind Answer = "behind"
)

// Admission is a claimed job to check, and then the answer.
type Admission struct {
	Claim *Claim
	Job   *job.Job
	// RunFor is the longest that the job is about to run. If it is zero, the cache is left alone.
	RunFor time.Duration
	// Place, unless it is zero, is compared with those of the jobs that wait for the job's lock.
	Place int64
	// Trial asks for a marker in Redis, which ReadCrash finds if the instance is lost before EndTrial.
	Trial bool

	Answer Answer // empty until it is known
	Result []byte // if Cached
}

// uniqueValue is the argument of accept_unique.
type uniqueValue struct {
	Value  string `msgpack:"value"`
	Ref    string `msgpack:"ref"`
	Window int64  `msgpack:"window,omitempty"`
	TTL    int64  `msgpack:"ttl"`
}

// uniqueOf describes a job's unique value. A revived job has been accepted before, so
// it is a duplicate only of a job that has not ended.
func uniqueOf(j *job.Job, now time.Time) *uniqueValue {
	ttl := uniqueTTL + j.UniqueFor + awayFor(j, now)
	u := &uniqueValue{Value: j.Unique, Ref: j.Ref, TTL: max(ttl, uniqueTTL).Milliseconds()}
	if !j.Revived {
		u.Window = j.UniqueFor.Milliseconds()
	}
	return u
}

// ChecksUnique reports whether a claimed job's unique value has to be checked. It need not be
// on the first try of a job that was accepted on arrival. A retry's check keeps the marker alive.
func ChecksUnique(j *job.Job) bool { return j.Unique != "" && (!j.Read || j.Revived || j.HasFailed()) }

type admitJob struct {
	Unique   *uniqueValue `msgpack:"unique,omitempty"`
	Cache    *marker      `msgpack:"cache,omitempty"`
	Debounce *marker      `msgpack:"debounce,omitempty"`
	Trial    *marker      `msgpack:"trial,omitempty"`
	LockList WaitList     `msgpack:"lock_list,omitempty"`
	Place    int64        `msgpack:"place,omitempty"`
}

type marker struct {
	Name  string `msgpack:"name"`
	Ref   string `msgpack:"ref,omitempty"`
	Claim string `msgpack:"claim,omitempty"`
	TTL   int64  `msgpack:"ttl"`
}

// Admit checks up to MaxBatch jobs against their debounce names, their unique values, the cache
// and the wait lists of their locks. A job's settlement releases what Admit has reserved, even if Admit failed.
func (o *Owner) Admit(ctx context.Context, admissions []*Admission) error {
	jobs := make([]admitJob, len(admissions))
	for i, a := range admissions {
		jobs[i] = o.describe(a)
	}
	o.awaitReplies()
	for len(jobs) > 0 {
		var out replyStatus
		args := map[string]any{"owner": o.name, "number": o.confirmed, "jobs": jobs}
		sent := time.Now()
		answers, err := o.queue.Run(ctx, admitScript, args, &out)
		if _, err := o.check(sent, out, err); err != nil {
			return err
		}
		for i, answer := range answers {
			a := admissions[i]
			if answer[0] == '=' {
				a.Answer, a.Result = Cached, answer[1:]
			} else {
				a.Answer = Answer(answer)
			}
			a.Claim.turnedAway = a.Answer != Run
		}
		jobs, admissions = jobs[len(answers):], admissions[len(answers):]
	}
	return nil
}

func (o *Owner) describe(a *Admission) (d admitJob) {
	j, ttl := a.Job, (a.RunFor + time.Hour).Milliseconds()
	if ChecksUnique(j) {
		d.Unique = uniqueOf(j, o.queue.Now())
	}
	if j.Cache != "" && a.RunFor > 0 {
		a.Claim.marked = true
		d.Cache = &marker{Name: cacheName(j.Key, j.Cache), Claim: o.computing(a.Claim), TTL: ttl}
	}
	if j.Debounce != "" {
		d.Debounce = &marker{Name: j.Debounce, Ref: j.Ref}
	}
	if j.Debounce != "" && a.RunFor > 0 {
		a.Claim.marked = true
		d.Debounce.Claim, d.Debounce.TTL = o.debouncing(a.Claim, j), ttl
	}
	if a.Place != 0 {
		d.LockList, d.Place = LockList(j), a.Place
	}
	if a.Trial {
		d.Trial = &marker{Name: trialName(a.Claim.Ticket()), TTL: trialTTL.Milliseconds()}
	}
	return d
}

// computing is what a cache key holds while this claim computes it.
func (o *Owner) computing(c *Claim) string { return ">" + o.name + " " + c.Ticket() }

// debouncing is what a debounce name's marker holds while this claim runs under it.
func (o *Owner) debouncing(c *Claim, j *job.Job) string { return o.computing(c) + " " + j.Ref }
