package queue

import (
	"context"
	"time"

	"jobd/internal/job"
	"jobd/internal/store"
)

var (
	PushScript     = pushScript
	AnnounceScript = announceScript
)

// WaitingEnqueues counts those that are in a line, and not yet in a push.
func (q *Queue) WaitingEnqueues() (n int) {
	all := q.pushLines()
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, line := range all.lines {
		n += len(line.waiting)
	}
	return n
}

const MaxJointBytes = maxJointBytes

// TakePushCalls has every later enqueue of jobs like this one wait in its line, until release.
func (q *Queue) TakePushCalls(like *job.Job) (release func()) {
	all, kind := q.pushLines(), q.kindOf([]EnqueueItem{JobItem(like, q.Now())})
	all.mu.Lock()
	defer all.mu.Unlock()
	all.lines[kind] = &pushLine{calls: 1, latest: time.Now().Add(time.Hour)}
	return func() { all.ended(q, kind, time.Time{}) }
}

func (o *Owner) Name() string { return o.name }

// PushDecidedAt pushes one empty job under the token "x".
func (q *Queue) PushDecidedAt(ctx context.Context, decided time.Time) error {
	return q.push(ctx, &push{WriteID: store.WriteID{Token: "x"}, decided: decided, ttl: markerTTL, items: []EnqueueItem{{Entry: "{}"}}})
}

const (
	PushWindow     = pushWindow
	MaxSettleBytes = maxSettleBytes
	MaxChecked     = maxChecked
)

// ForgetClaims leaves the owner as a lost reply does.
func (o *Owner) ForgetClaims() { o.claims, o.confirmed = nil, 0 }

func (c *Claim) SetComputing() { c.marked = true }

func (c *Claim) Unsettled() bool { return c.settlement == nil && !c.gone }

func (t *ScheduledSet) Key() string { return t.set }

// PromoteUnder is Promote with a given token.
func (t *ScheduledSet) PromoteUnder(ctx context.Context, token string) error {
	_, err := t.promote(ctx, promoteArgs{Token: token})
	return err
}
