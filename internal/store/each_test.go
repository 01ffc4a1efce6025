package store_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/store"
)

func TestEachGivesEveryCallItsOwnAnswers(t *testing.T) {
	t.Parallel()
	redistest.Deployments(t, func(t *testing.T, url string) {
		db := queuetest.Connect(t, url).Store
		key := func(i int) string { return db.QueueKey(fmt.Sprint(i)) }
		for i := 0; i < 300; i += 3 {
			require.NoError(t, db.Client().Set(t.Context(), key(i), i, 0).Err())
			require.NoError(t, db.Client().LPush(t.Context(), key(i+1), i).Err())
		}
		var calls atomic.Int64
		require.NoError(t, db.Each(t.Context(), 300, store.Small, func(ctx context.Context, i int) error {
			calls.Add(1)
			switch value, err := db.Client().Get(ctx, key(i)).Int(); i % 3 {
			case 0:
				assert.Equal(t, i, value)
				return err
			case 1:
				assert.True(t, store.WrongType(err), err)
			default:
				assert.ErrorIs(t, err, redis.Nil)
			}
			return nil
		}))
		require.EqualValues(t, 300, calls.Load())
	})
}

func TestEachStartsNoMoreCallsAfterAnError(t *testing.T) {
	t.Parallel()
	db, failure, calls := queuetest.Open(t, redistest.Start(t).URL, ""), errors.New("failed"), 0
	require.Equal(t, failure, db.Each(t.Context(), 100, 1, func(context.Context, int) error {
		calls++
		return failure
	}))
	require.LessOrEqual(t, calls, 2)
}

func TestEachReportsARefusedLoginToEveryCall(t *testing.T) {
	t.Parallel()
	db := queuetest.Open(t, strings.Replace(redistest.Start(t).URL, "//", "//nobody:wrong@", 1), "")
	require.NoError(t, db.Each(t.Context(), 10, store.Small, func(ctx context.Context, _ int) error {
		assert.ErrorContains(t, db.Client().LLen(ctx, "list").Err(), "WRONGPASS")
		return nil
	}))
}
