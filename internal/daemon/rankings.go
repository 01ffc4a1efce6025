package daemon

import (
	"jobd/internal/queue"
	"jobd/internal/ranking"
	"jobd/internal/worker"
)

// ranked is an observer that also feeds the queue's rankings.
type ranked struct {
	worker.Observer
	rankings *ranking.Recorder
}

func (r ranked) Recorded(s *queue.Report) {
	r.Observer.Recorded(s)
	r.rankings.Recorded(s)
}
