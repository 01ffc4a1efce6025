package scheduler

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/sleep"
	"jobd/internal/store"
)

// refusedPause is how long a subscription that Redis has refused, as an ACL may, is not asked for again.
const refusedPause = 5 * time.Minute

// watcher listens for the news that a schedule is due sooner than this instance expects. It only
// saves time: while it is not listening, stored looks every second.
type watcher struct {
	store   *store.Store
	channel string
	wake    func()

	listening atomic.Bool
	// needed says that there are schedules. Only then is a silent connection tested.
	needed atomic.Bool
}

func (w *watcher) run(ctx context.Context) {
	for ctx.Err() == nil {
		err := w.listen(ctx)
		if w.listening.Swap(false) {
			w.wake()
		}
		pause := pollInterval
		if _, refused := errors.AsType[redis.Error](err); refused && !store.Transient(err) {
			pause = refusedPause
		}
		sleep.For(ctx, pause)
	}
}

// listen holds one subscription until it fails.
func (w *watcher) listen(ctx context.Context) error {
	subscription := w.store.Client().Subscribe(ctx, w.channel)
	defer subscription.Close()
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	for answerOwed := true; ; {
		received, err := subscription.ReceiveTimeout(ctx, maxSleep)
		switch {
		case err == nil:
			answerOwed = false
			// Messages may have been missed before the subscription was confirmed, so that wakes too.
			if _, pong := received.(*redis.Pong); !pong {
				w.listening.Store(true)
				w.wake()
			}
		case answerOwed || !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case w.needed.Load():
			answerOwed = true
			if err := subscription.Ping(ctx); err != nil {
				return err
			}
		}
	}
}
