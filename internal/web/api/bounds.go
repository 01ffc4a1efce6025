package api

import (
	"context"
	"net/http"
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
)

// The limits that docs/api.md states. Those on what runs at once are for each instance.
const (
	maxBody = job.MaxSize
	maxList = queue.MaxBatch
	// A body is large once it passes smallBody.
	smallBody      = 256 << 10
	maxLargeBodies = 4

	defaultPage = 100
	maxPage     = 1000
	// A page ends with the job that takes it past pageBytes.
	pageBytes = 4 << 20
	maxScans  = 8

	maxWait    = 5 * time.Minute
	maxWaits   = 1000
	maxStreams = 64

	quickTime = 20 * time.Second
	scanTime  = 2 * time.Minute
	// gateTime is how long a scan or a large body waits at its gate.
	gateTime = 5 * time.Second
	// writeTime is how long a client has to take an answer, or one event.
	writeTime = 30 * time.Second
)

// gate bounds how many requests of a kind run at once.
type gate struct {
	places chan struct{}
	kind   string
}

func newGate(n int, kind string) gate { return gate{make(chan struct{}, n), kind} }

// enter waits up to patience for a place. After nil, the caller has to leave.
func (g gate) enter(ctx context.Context, patience time.Duration) error {
	select {
	case g.places <- struct{}{}:
		return nil
	default:
	}
	select {
	case g.places <- struct{}{}:
		return nil
	case <-ctx.Done():
	case <-time.After(patience):
	}
	return failf(http.StatusServiceUnavailable, "busy", "this instance is at its limit of %d %s at once, and did nothing: try again", cap(g.places), g.kind)
}

func (g gate) leave() { <-g.places }
