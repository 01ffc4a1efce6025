package queue

import (
	"context"
	"time"

	"jobd/internal/store"
)

var (
	PushScript     = pushScript
	AnnounceScript = announceScript
)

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
