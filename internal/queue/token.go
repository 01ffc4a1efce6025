package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// MinTokenLength is the fewest characters that a token may have.
const MinTokenLength = 16

// CheckToken refuses a token that is short, or that a header cannot carry. Its error never quotes it.
func CheckToken(token string) error {
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("has a space or a character that is not ASCII")
	}
	if len(token) < MinTokenLength {
		return fmt.Errorf("is shorter than %d characters", MinTokenLength)
	}
	return nil
}

// StoredToken is the token that Redis keeps, or "" if there is none.
func (s *Store) StoredToken(ctx context.Context) (string, error) {
	token, err := s.client.Get(ctx, s.names.token()).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read %s: %w", s.names.token(), err)
	}
	token = strings.TrimSpace(token)
	if err := CheckToken(token); err != nil {
		return "", fmt.Errorf("the token in %s %w: delete that key, or set it to the output of `openssl rand -hex 32`", s.names.token(), err)
	}
	return token, nil
}

// TokenKeeper is an instance's copy of the token, which outlasts an outage of Redis.
type TokenKeeper struct {
	store *Store
	fixed string
	last  atomic.Value
}

// TokenKeeper keeps the configured token or, if that is empty, the one in Redis.
func (s *Store) TokenKeeper(configured string) *TokenKeeper {
	return &TokenKeeper{store: s, fixed: configured}
}

// Token is empty until it is known.
func (k *TokenKeeper) Token() string {
	last, _ := k.last.Load().(string)
	return cmp.Or(k.fixed, last)
}

// Now is the time by Redis's clock.
func (k *TokenKeeper) Now() time.Time { return k.store.Now() }

// Sync adopts the token in Redis. If there is none it offers its own, or else a new
// one; the first offer wins, so instances agree.
func (k *TokenKeeper) Sync(ctx context.Context) error {
	if k.fixed != "" {
		return nil
	}
	for {
		token, err := k.store.StoredToken(ctx)
		if err != nil {
			return err
		}
		if token != "" {
			k.last.Store(token)
			return nil
		}
		if err := k.store.force(ctx, k.store.names.token(), "SETNX", cmp.Or(k.Token(), rand.Text())); err != nil {
			return fmt.Errorf("write %s: %w", k.store.names.token(), err)
		}
	}
}
