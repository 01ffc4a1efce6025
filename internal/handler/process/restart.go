package process

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/sleep"
)

const (
	minRestartDelay = 100 * time.Millisecond
	// MaxRestartDelay is also how long a worker has to last to count as sound without a job.
	MaxRestartDelay = 10 * time.Second
)

// Vacancy says that a process needs a successor: whether it showed itself able to work, and what went wrong, if anything.
type Vacancy struct {
	Sound bool
	Err   error
}

// KeepRunning calls run again whenever it has vacated its place, with a backoff after those that were not
// sound. Each run must vacate once, and may go on after that. KeepRunning returns when ctx and every run have ended.
func KeepRunning(ctx context.Context, log *zap.Logger, run func(vacate func(Vacancy))) {
	var runs sync.WaitGroup
	defer runs.Wait()
	delays := sleep.Backoff(minRestartDelay, MaxRestartDelay)
	for ctx.Err() == nil {
		vacated := make(chan Vacancy, 1)
		runs.Go(func() { run(func(v Vacancy) { vacated <- v }) })
		v := <-vacated
		delay := delays.NextBackOff()
		if v.Sound {
			delay = 0
			delays.Reset()
		}
		if v.Err != nil && ctx.Err() == nil {
			log.Warn("restarting a worker", zap.Duration("after", delay), zap.Error(v.Err))
		}
		sleep.For(ctx, delay)
	}
}
