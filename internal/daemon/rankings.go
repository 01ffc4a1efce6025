package daemon

import (
	"context"

	"jobd/internal/queue"
	"jobd/internal/ranking"
	"jobd/internal/worker"
)

// ranked is an observer that also feeds the queue's rankings.
type ranked struct {
	worker.Observer
	rankings *ranking.Recorder
}

func (r ranked) Recorded(s *queue.Settlement) {
	r.Observer.Recorded(s)
	r.rankings.Recorded(s)
}

// rankUntil flushes rankings until the worker is done, so that jobs that drain count too.
func (d *daemon) rankUntil(done <-chan struct{}, rankings *ranking.Recorder) {
	ctx, stop := context.WithCancel(d.quit)
	d.queues.running.Go(func() { rankings.Run(ctx) })
	d.queues.running.Go(func() {
		<-done
		stop()
	})
}
