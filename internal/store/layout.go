package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	// layoutVersion is the version of the keys and entries that this release writes.
	layoutVersion = 1
	// clusterKeysMark follows the stored version where cluster_keys has chosen the spelling. A release
	// without that setting cannot read such a version, and so refuses to run beside one that has it.
	clusterKeysMark = " cluster_keys"
)

var (
	// ErrNewerLayout means that a later release has stored data that this one could damage.
	ErrNewerLayout = errors.New("the data in Redis is from a newer jobd")
	// ErrNeedsClusterKeys means that the store spells keys plainly, and the stored data does not.
	ErrNeedsClusterKeys = errors.New("the data in Redis was stored with `cluster_keys: true`, and would not be found without it")
	// ErrNeedsPlainKeys means that the store has been told to use Cluster's spelling, and the stored data may not have it.
	ErrNeedsPlainKeys = errors.New("the data in Redis was stored without `cluster_keys`, and would not be found with it")
)

// Incompatible reports whether an error of Check or Adopt means that the stored data is not for this store to use.
func Incompatible(err error) bool {
	return errors.Is(err, ErrNewerLayout) || errors.Is(err, ErrNeedsClusterKeys) || errors.Is(err, ErrNeedsPlainKeys)
}

// Check reads Redis's clock and makes sure that this release knows the stored layout, and spells keys as it does.
func (s *Store) Check(ctx context.Context) error {
	_, err := s.check(ctx)
	return err
}

// CheckForCommand is Check for a process that may enqueue at once and then end. The same
// round trip counts the primary's replicas, which that enqueue would have to ask for.
func (s *Store) CheckForCommand(ctx context.Context) error {
	node, single := s.client.(*redis.Client)
	if !single || s.replicas.least >= 0 {
		return s.Check(ctx)
	}
	info := redis.NewInfoCmd(ctx, "info", "replication")
	_, err := s.check(ctx, info)
	if err == nil && info.Err() == nil {
		s.replicas.count(node, info)
	}
	return err
}

// Erased reports whether the layout's version has gone from a Redis that was adopted. Since jobd never
// deletes it, Redis has then lost data.
func (s *Store) Erased(ctx context.Context) bool {
	found, err := s.check(ctx)
	return err == nil && !found
}

// check takes one round trip, and sends the other commands along.
func (s *Store) check(ctx context.Context, others ...redis.Cmder) (found bool, err error) {
	pipe := s.client.Pipeline()
	now, version := pipe.Time(ctx), pipe.Get(ctx, s.names.version())
	_ = pipe.BatchProcess(ctx, others...) // It only adds them.
	if _, err := pipe.Exec(ctx); now.Val().IsZero() {
		return false, err
	}
	s.clock.observe(now.Val())
	stored, err := version.Result()
	if errors.Is(err, redis.Nil) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	number, marked := strings.CutSuffix(stored, clusterKeysMark)
	switch version, err := strconv.Atoi(number); {
	case err != nil || version > layoutVersion:
		return true, fmt.Errorf("%w: %s is %q and this release knows %d; upgrade jobd, or use another prefix",
			ErrNewerLayout, s.names.version(), stored, layoutVersion)
	case marked && !s.names.cluster:
		return true, ErrNeedsClusterKeys
	case !marked && s.choseClusterKeys():
		return true, ErrNeedsPlainKeys
	}
	return true, nil
}

// choseClusterKeys reports whether keys have Cluster's spelling although the URL does not call for it.
func (s *Store) choseClusterKeys() bool { return s.names.cluster && !s.target.Cluster() }

// Adopt stores the layout's version if there is none, and then does as Check.
func (s *Store) Adopt(ctx context.Context) error {
	version := strconv.Itoa(layoutVersion)
	if s.choseClusterKeys() {
		version += clusterKeysMark
	}
	if err := s.Force(ctx, s.names.version(), "SETNX", version); err != nil {
		return err
	}
	return s.Check(ctx)
}
