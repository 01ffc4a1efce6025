// Package lock is the Redis lock that any client can share: SET lock:NAME token NX PX ttl.
// Every call is safe to repeat with the same token.
package lock

import (
	"context"
	_ "embed"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/nap"
)

//go:embed lock.lua
var source string

var script = redis.NewScript(source)

// Lock is one holder's view of a named lock.
type Lock struct {
	client redis.Cmdable
	key    string
	token  string
	ttl    time.Duration
	until  atomic.Pointer[time.Time]
}

// New names a lock, the token that will own it, and how long it lasts unless extended.
func New(client redis.Cmdable, prefix, name, token string, ttl time.Duration) *Lock {
	return &Lock{client: client, key: prefix + "lock:" + name, token: token, ttl: ttl}
}

// Acquire takes the lock if it is free or already this token's.
func (l *Lock) Acquire(ctx context.Context) (bool, error) { return l.run(ctx, "acquire") }

// Extend renews the lock if it is still this token's.
func (l *Lock) Extend(ctx context.Context) (bool, error) { return l.run(ctx, "extend") }

// Release frees the lock if it is still this token's.
func (l *Lock) Release(ctx context.Context) error {
	_, err := l.run(ctx, "release")
	return err
}

// Holder is the token that has the lock, or "" if it is free.
func (l *Lock) Holder(ctx context.Context) (string, error) {
	token, err := l.client.Get(ctx, l.key).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return token, err
}

// Key is the lock's key in Redis.
func (l *Lock) Key() string { return l.key }

// Left is how long the lock is sure to last without being extended. A process that
// was frozen learns here that it has lapsed, before any timer has told it.
func (l *Lock) Left() time.Duration {
	if until := l.until.Load(); until != nil && !until.IsZero() {
		return time.Until(*until)
	}
	return 0
}

func (l *Lock) run(ctx context.Context, verb string) (bool, error) {
	until := time.Now().Add(l.ttl)
	held, err := script.Run(ctx, l.client, []string{l.key}, verb, l.token, l.ttl.Milliseconds()).Bool()
	if err == nil {
		if !held || verb == "release" {
			until = time.Time{}
		}
		l.until.Store(&until)
	}
	return held, err
}

// Keep extends an acquired lock until ctx ends. It returns false as soon as the
// lock is lost, or margin before it could lapse unrenewed.
func (l *Lock) Keep(ctx context.Context, margin time.Duration) bool {
	for pause := l.ttl / 3; l.Left() > margin; {
		if !nap.For(ctx, min(pause, l.Left()-margin)) {
			return true
		}
		call, cancel := context.WithTimeout(ctx, min(l.ttl/4, l.Left()-margin))
		_, err := l.Extend(call)
		cancel()
		if pause = l.ttl / 3; err != nil {
			pause = min(l.ttl/10, 250*time.Millisecond)
		}
	}
	return false
}
