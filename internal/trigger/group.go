package trigger

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"jobd/internal/store/script"
)

var positionScript = script.Load("position", sources)

// position is what position.lua tells. A count is nil where Redis cannot tell it.
type position struct {
	LastID  string `msgpack:"last_id"`
	Added   *int64 `msgpack:"added"`
	Removed int64  `msgpack:"removed"`
	Read    *int64 `msgpack:"read"`
	Passed  *int64 `msgpack:"passed"`
}

func (s *stream) position(ctx context.Context) (p position, err error) {
	err = s.run(ctx, positionScript, map[string]any{"group": s.group}, &p)
	return p, err
}

func groupMissing(err error) bool {
	return redis.HasErrorPrefix(err, "NOGROUP") || redis.HasErrorPrefix(err, "no such key") || redis.HasErrorPrefix(err, "UNBLOCKED the stream")
}

// createGroup makes the group, and the stream if need be.
func (s *stream) createGroup(ctx context.Context) error {
	s.losses = losses{}
	p, err := s.position(ctx)
	if err != nil {
		return err
	}
	start, err := s.target().Resume(ctx, p.LastID, s.FromNow)
	if err != nil {
		return err
	}
	// Redis counts what a group reads only if it knows where that began.
	var before []any
	if start == "0" {
		before = []any{"entriesread", p.Removed}
	} else if start == p.LastID && p.Added != nil {
		before = []any{"entriesread", *p.Added}
	}
	err = s.create(ctx, start, before...)
	if _, refused := errors.AsType[redis.Error](err); refused && p.Added == nil && before != nil {
		err = s.create(ctx, start) // Redis 6.2 does not know the option.
	}
	switch {
	case err == nil:
		s.Log.Info("created the consumer group", zap.String("group", s.group), zap.Bool("from_beginning", start == "0"))
	case !redis.HasErrorPrefix(err, "BUSYGROUP"):
		return fmt.Errorf("create the consumer group %s: %w", s.group, err)
	}
	return nil
}

func (s *stream) create(ctx context.Context, start string, options ...any) error {
	cmd := redis.NewStatusCmd(ctx, append([]any{"xgroup", "create", s.key, s.group, start, "mkstream"}, options...)...)
	cmd.SetFirstKeyPos(2)
	return s.Store.Client().Process(ctx, cmd)
}

// losses is what a reader remembers in order to count the entries that it never got.
type losses struct {
	checked bool
	// passed is the group's place at the last check that could tell, if there was one.
	passed *int64
	// got is how many entries the reader has had since then, and gotAtCheck how many at the last check.
	got, gotAtCheck int64
}

// countLosses reports the entries that left the stream before the group read them. It needs
// the pending entries to be dealt with. While nothing arrives, it asks Redis nothing.
func (s *stream) countLosses(ctx context.Context) error {
	l := &s.losses
	if l.checked && l.got == l.gotAtCheck {
		return nil
	}
	p, err := s.position(ctx)
	if err != nil {
		return err
	}
	if l.checked, l.gotAtCheck = true, l.got; p.Passed == nil {
		return nil
	}
	var lost int64
	// This count works across readers and restarts. But some versions of Redis
	// correct their own count at the next read, so the reader's is used where it has one.
	if p.Read != nil {
		if lost, err = s.target().NoteUnread(ctx, *p.Passed-*p.Read); err != nil {
			return err
		}
	}
	if l.passed != nil {
		lost = min(*p.Passed-*l.passed-l.got, p.Removed-*l.passed)
	}
	*l = losses{checked: true, passed: p.Passed}
	if lost > 0 {
		s.Observer.Dropped(int(lost))
		s.Log.Error("entries left the stream before jobd read them, and made no job: trim it less eagerly", zap.Int64("entries", lost))
	}
	return nil
}
