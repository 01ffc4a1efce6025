package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// logoutRepeats is how long an instance goes on deleting a session that it has ended,
// in case a failover brings the key back.
const logoutRepeats = time.Minute

// Keeper is the Source that Redis backs. Its copies of the token and of the fleet's id
// outlast an outage.
//
// Redis holds the live sessions and not the ended ones, so that a key that is lost or
// evicted logs someone out and never back in.
type Keeper struct {
	store      Store
	configured string
	token      atomic.Value
	fleet      atomic.Value
	logouts    sync.Map // a session's id → when it was ended here
}

// NewKeeper keeps the configured token or, if that is empty, the one in Redis.
func NewKeeper(db Store, configured string) *Keeper {
	return &Keeper{store: db, configured: configured}
}

// Token is empty until it is known.
func (k *Keeper) Token() string { return cmp.Or(k.configured, loadText(&k.token)) }

// Fleet is a random id that the instances on one Redis and prefix share, whatever their
// token. It is empty until it is known.
func (k *Keeper) Fleet() string { return loadText(&k.fleet) }

// Now is the time by Redis's clock.
func (k *Keeper) Now() time.Time { return k.store.Now() }

func loadText(v *atomic.Value) string {
	text, _ := v.Load().(string)
	return text
}

// Sync adopts the token and the fleet's id in Redis, and repeats recent logouts.
func (k *Keeper) Sync(ctx context.Context) error {
	var err error
	if k.configured == "" {
		err = k.adopt(ctx, tokenKey(k.store), &k.token)
	}
	return errors.Join(err, k.adopt(ctx, fleetKey(k.store), &k.fleet), k.repeatLogouts(ctx))
}

// adopt copies the value of key into own. If there is none it offers its own, or else a
// new one; the first offer wins, so instances agree.
func (k *Keeper) adopt(ctx context.Context, key string, own *atomic.Value) error {
	for {
		stored, err := readRandom(ctx, k.store, key)
		if err != nil {
			return err
		}
		if stored != "" {
			own.Store(stored)
			return nil
		}
		if err := offer(ctx, k.store, key, cmp.Or(loadText(own), rand.Text()), 0); err != nil {
			return err
		}
	}
}

// StartSession records a session for the whole fleet.
func (k *Keeper) StartSession(ctx context.Context, id string, life time.Duration) error {
	return offer(ctx, k.store, sessionKey(k.store, id), "1", life)
}

// HasSession reports whether a session has been started and has not ended.
func (k *Keeper) HasSession(ctx context.Context, id string) (bool, error) {
	if _, ended := k.logouts.Load(id); ended {
		return false, nil
	}
	found, err := k.store.Client().Exists(ctx, sessionKey(k.store, id)).Result()
	return found > 0, err
}

// EndSession ends a session for the whole fleet. After an error it has still ended on
// this instance, and Sync tells Redis as soon as it can.
func (k *Keeper) EndSession(ctx context.Context, id string) error {
	k.logouts.Store(id, time.Now())
	return k.store.Client().Del(ctx, sessionKey(k.store, id)).Err()
}

func (k *Keeper) repeatLogouts(ctx context.Context) error {
	for id, at := range k.logouts.Range {
		if err := k.store.Client().Del(ctx, sessionKey(k.store, id.(string))).Err(); err != nil {
			return fmt.Errorf("delete a session that was logged out: %w", err)
		}
		if time.Since(at.(time.Time)) > logoutRepeats {
			k.logouts.Delete(id)
		}
	}
	return nil
}
