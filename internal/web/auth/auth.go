// Package auth decides who may use the API and the dashboard.
package auth

import (
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// The reasons for a refusal.
var (
	ErrMissing = errors.New("no token was sent: send the header `Authorization: Bearer TOKEN`")
	ErrWrong   = errors.New("the token is wrong, or the login link has expired: `jobd dashboard` prints a new one")
	ErrUnknown = errors.New("the token is wrong: send this instance's `token`, or one of its `tokens`")
	ErrTooMany = errors.New("too many failed logins from this address: wait a minute")
	ErrNoToken = errors.New("jobd has not been able to read its token from Redis yet: see its log")
	ErrEnded   = errors.New("the session has ended: log in again")
	ErrNoRedis = errors.New("jobd cannot use Redis, which keeps the sessions")
)

// ErrLogoutPending means that a session has ended on this instance only, so far.
var ErrLogoutPending = errors.New("you are logged out here, but Redis is away: the session ends on the other instances when it is back")

// Source is the fleet's token, id, clock and sessions. Only the calls with a context wait.
type Source interface {
	// Token and Fleet are empty while they are not known.
	Token() string
	Fleet() string
	Now() time.Time

	StartSession(ctx context.Context, id string, life time.Duration) error
	HasSession(ctx context.Context, id string) (bool, error)
	// EndSession takes effect on this instance even if it fails, and on the others later.
	EndSession(ctx context.Context, id string) error
}

// Guard checks credentials, and limits how fast a client may get them wrong.
type Guard struct {
	source  Source
	scoped  func() []ScopedToken
	log     *zap.Logger
	limiter *limiter
	known   atomic.Pointer[tokenSet]
}

// New returns a guard that reads the tokens anew for each request.
func New(source Source, scoped func() []ScopedToken, log *zap.Logger) *Guard {
	return &Guard{source: source, scoped: scoped, log: log, limiter: newLimiter()}
}

type refusalKey struct{}

// Refusal tells the deny handler of Require why it was called.
func Refusal(r *http.Request) error {
	err, _ := r.Context().Value(refusalKey{}).(error)
	return err
}

// Status is the HTTP status for a refusal.
func Status(err error) int {
	switch {
	case errors.Is(err, ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, ErrTooMany):
		return http.StatusTooManyRequests
	case errors.Is(err, ErrNoToken), errors.Is(err, ErrNoRedis), errors.Is(err, ErrLogoutPending):
		return http.StatusServiceUnavailable
	}
	return http.StatusUnauthorized
}

// Require passes a request with a token or a session to next, and any other to deny,
// which writes the answer. With ErrTooMany, Retry-After is already set.
func (g *Guard) Require(next, deny http.Handler) http.Handler {
	next = g.audited(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, session, err := g.check(w, r)
		if err == nil {
			r = r.WithContext(context.WithValue(r.Context(), callerKey{}, caller))
		}
		switch {
		case err != nil:
			deny.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), refusalKey{}, err)))
		case session != "":
			g.serveDuring(session, next, w, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// check returns the id of the session that lets the request in, or "" if a token does.
func (g *Guard) check(w http.ResponseWriter, r *http.Request) (_ Caller, session string, err error) {
	// Any other scheme is meant for a proxy in front.
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if bearer = strings.TrimSpace(bearer); bearer == "" || !strings.EqualFold(scheme, "Bearer") {
		return g.checkSession(w, r)
	}
	t, right := g.find(bearer)
	if !right && g.source.Token() == "" {
		return Caller{}, "", ErrNoToken
	}
	return Caller{g, t.Name, bearer}, "", g.judge(w, r, attempt{right: right, kind: byBearer, secret: bearer})
}

func (g *Guard) judge(w http.ResponseWriter, r *http.Request, a attempt) error {
	a.client = clientOf(r)
	wait, spent := g.limiter.judge(a, g.source.Now())
	if spent {
		g.log.Warn("too many failed logins; refusing more for up to a minute", zap.Stringer("client", a.client))
	}
	switch {
	case wait > 0:
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		return ErrTooMany
	case !a.right && a.kind == byBearer:
		return ErrUnknown
	case !a.right:
		return ErrWrong
	}
	return nil
}
