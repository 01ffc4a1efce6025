package auth

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/store/script"
)

// Store is the Redis that holds this package's keys.
type Store interface {
	Client() redis.UniversalClient
	// Prefix is what goes before every key.
	Prefix() string
	// Now is the time by Redis's clock.
	Now() time.Time
}

func tokenKey(s Store) string              { return s.Prefix() + "jobd:token" }
func fleetKey(s Store) string              { return s.Prefix() + "jobd:fleet" }
func sessionKey(s Store, id string) string { return s.Prefix() + "jobd:session:" + id }

// FixedKeys lists this package's keys that have fixed names. Each holds a string.
func FixedKeys(s Store) []string { return []string{tokenKey(s), fleetKey(s)} }

//go:embed lua
var scripts embed.FS

var offerScript = script.Load("offer", scripts)

// offer stores value unless key has one, even if Redis is full. A life of 0 has no end.
func offer(ctx context.Context, s Store, key, value string, life time.Duration) error {
	args := struct {
		Value  string `msgpack:"value"`
		LifeMs int64  `msgpack:"life_ms,omitempty"`
	}{value, life.Milliseconds()}
	if _, err := offerScript.Run(ctx, s.Client(), []string{key}, args, nil); err != nil {
		return fmt.Errorf("write %s: %w", key, err)
	}
	return nil
}

// readRandom returns the token or the fleet's id that key holds, or "" if there is none.
func readRandom(ctx context.Context, s Store, key string) (string, error) {
	value, err := s.Client().Get(ctx, key).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read %s: %w", key, err)
	}
	value = strings.TrimSpace(value)
	if err := CheckToken(value); err != nil {
		return "", fmt.Errorf("the token in %s %w: delete that key, or set it to the output of `openssl rand -hex 32`", key, err)
	}
	return value, nil
}
