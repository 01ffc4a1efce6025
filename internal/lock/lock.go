// Package lock is the Redis lock that any client can share: SET lock:NAME token NX PX ttl.
// Every call is safe to repeat with the same token.
package lock

import (
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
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
}

// New names a lock, the token that will own it, and how long it lasts unless extended.
func New(client redis.Cmdable, prefix, name, token string, ttl time.Duration) *Lock {
	return &Lock{client, prefix + "lock:" + name, token, ttl}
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

func (l *Lock) run(ctx context.Context, verb string) (bool, error) {
	return script.Run(ctx, l.client, []string{l.key}, verb, l.token, l.ttl.Milliseconds()).Bool()
}

// Keep extends a lock that was asked for at since, until ctx ends. It returns
// false as soon as the lock is lost, or margin before it could lapse unrenewed.
func (l *Lock) Keep(ctx context.Context, since time.Time, margin time.Duration) bool {
	for pause := l.ttl / 3; ; {
		safeUntil := since.Add(l.ttl - margin)
		select {
		case <-ctx.Done():
			return true
		case <-time.After(min(pause, time.Until(safeUntil))):
		}
		sent := time.Now()
		if !sent.Before(safeUntil) {
			return false
		}
		call, cancel := context.WithTimeout(ctx, min(l.ttl/4, time.Until(safeUntil)))
		held, err := l.Extend(call)
		cancel()
		switch {
		case err != nil:
			pause = min(l.ttl/10, 250*time.Millisecond)
		case !held:
			return false
		default:
			since, pause = sent, l.ttl/3
		}
	}
}
