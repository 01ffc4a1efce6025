package auth

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// Ability is one kind of thing that a token may do. Operate includes Read, since
// an action's filters and answers show what jobs hold. No other includes another.
type Ability string

// The abilities.
const (
	Enqueue Ability = "enqueue"
	Read    Ability = "read"
	Work    Ability = "work"
	Operate Ability = "operate"
)

// Abilities lists them all.
var Abilities = []Ability{Enqueue, Read, Work, Operate}

// ScopedToken is an entry of the setting `tokens`.
type ScopedToken struct {
	Name, Secret string
	Can          []Ability
	// Queues is empty for all of them.
	Queues []string
}

var (
	// ErrForbidden is wrapped by the refusal of something that a valid token may not do.
	ErrForbidden = errors.New("forbidden")
	// ErrRevoked means that a token has been removed or replaced since its request began.
	ErrRevoked = errors.New("the token is no longer valid")
)

// Caller is who has sent a request. It answers by the tokens that are in force when it is
// asked, so a long connection can keep it. The zero Caller may do nothing.
type Caller struct {
	guard *Guard
	name  string
	// secret is the token that was sent, or that the session was started with.
	secret string
}

type callerKey struct{}

// CallerOf returns the caller of a request that Require has let in.
func CallerOf(r *http.Request) Caller { return CallerIn(r.Context()) }

// CallerIn is CallerOf for a context that comes from such a request's.
func CallerIn(ctx context.Context) Caller {
	c, _ := ctx.Value(callerKey{}).(Caller)
	return c
}

// Name is the name of the scoped token that was sent or that started the session, and empty for the main one.
func (c Caller) Name() string { return c.name }

// Scope is the caller's token as it is now, or ErrRevoked. Finding it costs far more than asking it.
func (c Caller) Scope() (ScopedToken, error) {
	if c.guard != nil {
		if t, valid := c.guard.find(c.secret); valid {
			return t, nil
		}
	}
	return ScopedToken{}, ErrRevoked
}

// Check returns nil if the caller has the ability on each of the queues. Otherwise the error,
// which is ErrRevoked or wraps ErrForbidden, says what is missing.
func (c Caller) Check(can Ability, queues ...string) error {
	t, err := c.Scope()
	if err != nil {
		return err
	}
	return t.Check(can, queues...)
}

// CheckAll is Check for something that touches every queue, or belongs to none.
func (c Caller) CheckAll(abilities ...Ability) error {
	t, err := c.Scope()
	if err != nil {
		return err
	}
	return t.CheckAll(abilities...)
}

// CheckAll is Caller.CheckAll for the token as it was.
func (t ScopedToken) CheckAll(abilities ...Ability) error {
	for _, can := range abilities {
		if err := t.Check(can); err != nil {
			return err
		}
	}
	if len(t.Queues) > 0 {
		return fmt.Errorf("%w: this concerns the whole fleet, and the token %q is limited to some queues: use one without `queues`", ErrForbidden, t.Name)
	}
	return nil
}

// Check is Caller.Check for the token as it was.
func (t ScopedToken) Check(can Ability, queues ...string) error {
	if t.Name == readOnlyName && can != Read {
		return fmt.Errorf("%w: this session is from a read-only link, and cannot %s: log in with a link from `jobd dashboard`, or with a token", ErrForbidden, can)
	}
	if !slices.Contains(t.Can, can) && (can != Read || !slices.Contains(t.Can, Operate)) {
		return fmt.Errorf("%w: the token %q cannot %s: add %[3]s to its `can`", ErrForbidden, t.Name, can)
	}
	for _, queue := range queues {
		if len(t.Queues) > 0 && !slices.Contains(t.Queues, queue) {
			return fmt.Errorf("%w: the token %q does not cover the queue %q: add it to the token's `queues`", ErrForbidden, t.Name, queue)
		}
	}
	return nil
}

// revokeInterval is how soon a reload that takes something from a token ends its long requests.
const revokeInterval = 500 * time.Millisecond

// While is ctx, ended also once Check fails. context.Cause then gives the refusal.
func (c Caller) While(ctx context.Context, can Ability, queues ...string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-time.After(revokeInterval):
				if err := c.Check(can, queues...); err != nil {
					cancel(err)
				}
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// find compares the secret with every token, so that its time does not show which one matched.
func (g *Guard) find(secret string) (found ScopedToken, ok bool) {
	digest, known := sha256.Sum256([]byte(secret)), g.tokenSet()
	for i, t := range known.all {
		if hmac.Equal(digest[:], known.digests[i][:]) {
			found, ok = t, true
		}
	}
	return found, ok
}

// tokenSet is the tokens in force, with the digest of each one's secret. The main one comes first, once it
// is known, so that in find a scoped token with the same secret keeps its limits.
type tokenSet struct {
	main        string
	scoped, all []ScopedToken
	digests     [][sha256.Size]byte
}

// tokenSet makes a new set only when the tokens have changed.
func (g *Guard) tokenSet() *tokenSet {
	main, scoped := g.source.Token(), g.scoped()
	if set := g.known.Load(); set != nil && set.main == main && slices.EqualFunc(set.scoped, scoped, ScopedToken.sameAs) {
		return set
	}
	set := &tokenSet{main: main, scoped: slices.Clone(scoped)}
	if main != "" {
		set.all = linkTokens(main)
	}
	set.all = append(set.all, scoped...)
	for _, t := range set.all {
		set.digests = append(set.digests, sha256.Sum256([]byte(t.Secret)))
	}
	g.known.Store(set)
	return set
}

func (t ScopedToken) sameAs(other ScopedToken) bool {
	return t.Name == other.Name && t.Secret == other.Secret && slices.Equal(t.Can, other.Can) && slices.Equal(t.Queues, other.Queues)
}

// linkTokens lists the tokens that a login link can stand for.
func linkTokens(main string) []ScopedToken {
	return []ScopedToken{{Secret: main, Can: Abilities}, readOnly(main)}
}

// readOnlyName has a space, which the name of a configured token cannot have.
const readOnlyName = "read-only link"

// readOnly is the token of a read-only login link. Its secret is never shown, and changes with the main token.
func readOnly(main string) ScopedToken {
	return ScopedToken{Name: readOnlyName, Secret: seal(main, forReadOnly, ""), Can: []Ability{Read}}
}

// sessionSecret signs a token's sessions. It covers all of a scoped token's settings, so that
// a change to any of them ends the sessions, and none gains what it was not started with.
func (t ScopedToken) sessionSecret() string {
	if t.Name == "" {
		return t.Secret
	}
	return fmt.Sprintf("%s %s %s %s", t.Secret, t.Name, slices.Sorted(slices.Values(t.Can)), slices.Sorted(slices.Values(t.Queues)))
}

// signer returns the token that has signed a session's cookie. So a session ends with its token.
func (g *Guard) signer(cookie string) (ScopedToken, bool) {
	for _, t := range g.tokenSet().all {
		if verify(t.sessionSecret(), forSession, cookie, g.source.Now()) {
			return t, true
		}
	}
	return ScopedToken{}, false
}
