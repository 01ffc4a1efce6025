package worker

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/time/rate"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/queue"
)

const (
	// So many different jobs in a row open a breaker. Under per_key they open their key's,
	// and it takes so many different keys to open the queue's.
	jobsToOpen, keysToOpen = 5, 20

	// The longest pauses between probes. A keyed queue has to get past the keys that are
	// down on their own, to find one that is not.
	queueProbePause, keyProbePause, keyedProbePause = 2 * time.Second, 3 * time.Second, 250 * time.Millisecond

	// The least patience with a probe, after a refusal and after a failure to connect.
	refusalPatience, connectPatience = 2 * time.Second, 250 * time.Millisecond

	// trackedKeys bounds the keys whose refusals an instance remembers.
	trackedKeys = 10_000
)

// breakers is a queue's breaker and those of its keys. The queue's is this instance's own,
// since a handler may be down for one instance only. A key's is published in Redis, where
// the lanes obey it.
type breakers struct {
	policy *Policy
	log    *zap.Logger
	queue  *breaker
	keys   *simplelru.LRU[string, *breaker]

	queueLog, keyLog rate.Sometimes
	logged           bool // that the queue's breaker has opened
}

func newBreakers(policy *Policy, log *zap.Logger) *breakers {
	keys, _ := simplelru.NewLRU[string, *breaker](trackedKeys, nil) // It fails only for a size below 1.
	return &breakers{
		policy: policy, log: log, queue: newBreaker(jobsToOpen), keys: keys,
		queueLog: rate.Sometimes{Interval: logInterval}, keyLog: rate.Sometimes{Interval: logInterval},
	}
}

// observe takes the result of an attempt. It reports whether that met an open breaker, and
// returns the effect that changes its key's breaker, if any.
func (b *breakers) observe(a *attempt, now time.Time) (excused bool, effect queue.Effect) {
	switch status := a.Result.Status; {
	case status == handler.Unreachable:
		b.queue.refused(refusal{probe: a.probe, certain: true, patience: max(connectPatience, 4*a.took), maxPause: queueProbePause}, now)
		b.logOpen(zap.ErrorLevel, "cannot reach the handler; jobs wait and spend no attempts", a)
		return true, nil
	case a.stopped != notStopped && status != handler.Succeeded, status == handler.Unsent, status == handler.Interrupted:
		return false, nil
	case status == handler.Unavailable && b.policy.Breaker:
		return b.refused(a, now)
	}
	return false, b.answered(a, now)
}

func (b *breakers) refused(a *attempt, now time.Time) (open bool, effect queue.Effect) {
	j := a.Job
	r := refusal{who: j.Ref, job: j.Ref, again: j.Refused, retryAfter: a.Result.RetryAfter, patience: max(refusalPatience, 4*a.took)}
	b.queue.threshold = jobsToOpen
	if r.maxPause = queueProbePause; b.policy.PerKey != nil {
		key, known := b.keys.Get(j.LaneKey())
		if !known {
			key = newBreaker(jobsToOpen)
			b.keys.Add(j.LaneKey(), key)
		}
		wasOpen := key.open || probesKey(a)
		r.probe, r.certain, r.maxPause = probesKey(a), probesKey(a), keyProbePause
		if open = key.refused(r, now); open {
			effect = queue.SetBreaker{Key: j.LaneKey(), Open: true, Pause: key.probeAt.Sub(now).Milliseconds()}
			b.keyLog.Do(func() {
				b.log.Warn("the handler is unavailable for a key; its jobs wait and spend no attempts", zap.String("key", j.Key), zap.String("error", a.Result.Error))
			})
		}
		if wasOpen && !b.queue.open {
			return open, effect // A key that is known to be down says nothing about the others.
		}
		// One key's Retry-After is not for the others to wait out.
		r.who, r.certain, r.retryAfter, r.maxPause, b.queue.threshold = j.Key, false, 0, keyedProbePause, keysToOpen
	}
	if r.probe = a.probe; b.queue.refused(r, now) {
		b.logOpen(zap.WarnLevel, "the handler is unavailable; jobs wait and spend no attempts", a)
		return true, effect
	}
	return open, effect
}

func (b *breakers) answered(a *attempt, now time.Time) queue.Effect {
	cleared := a.Job.Refused && (a.Result.Status == handler.Succeeded || a.Result.Status == handler.Waiting)
	if b.queue.answered(a.probe, cleared, now); b.logged && !b.queue.open {
		b.logged = false
		b.log.Info("the handler is back")
	}
	if key, known := b.keys.Peek(a.Job.LaneKey()); known {
		// If a job has started since, another instance's probe has closed the breaker.
		key.answered(probesKey(a) || a.started.After(key.openedAt), cleared, now)
	}
	if probesKey(a) {
		return queue.SetBreaker{Key: a.Job.LaneKey()}
	}
	return nil
}

// excuses reports whether a job's last refusal, which was so long ago, belonged to an outage.
func (b *breakers) excuses(j *job.Job, ago time.Duration, now time.Time) bool {
	key, known := b.keys.Peek(j.LaneKey())
	return known && key.excuses(now.Add(-ago)) || b.queue.excuses(now.Add(-ago))
}

func probesKey(a *attempt) bool { return a.claim.Probe != nil && a.claim.Probe.ForKey }

func (b *breakers) logOpen(level zapcore.Level, message string, a *attempt) {
	b.queueLog.Do(func() {
		b.logged = true
		b.log.Log(level, message, zap.String("error", a.Result.Error))
	})
}
