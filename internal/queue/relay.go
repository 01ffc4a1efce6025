package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"jobd/internal/job"
	"jobd/internal/store"
	"jobd/internal/store/script"
)

var sealScript = loadScript("seal")

// sealed is what seal.lua has left in the outbox.
type sealed struct {
	Batches int  `msgpack:"batches"`
	More    bool `msgpack:"more"`
}

// seal makes a batch of what has gathered, and returns the first few batches.
func (o Outbox) seal(ctx context.Context) (s sealed, first [][]byte, err error) {
	first, err = o.group.Run(ctx, sealScript, map[string]any{"token": job.NewRef()}, &s)
	if err != nil || len(first) > 0 || s.Batches == 0 {
		return s, first, err
	}
	first, err = o.group.Run(ctx, batchScript, map[string]any{"index": 0, "shared": o.isShared()}, nil)
	return s, first, err
}

// pass goes once through the batches that the outbox has after its first seal.
func (o Outbox) pass(ctx context.Context) (p Passed, refused error) {
	for left, goOn := -1, true; goOn; {
		read := time.Now()
		s, batches, err := o.seal(ctx)
		if err != nil || len(batches) == 0 {
			p.More = s.More
			return p, errors.Join(refused, err)
		}
		if left < 0 {
			left = s.Batches
		}
		p.More, left = s.More || s.Batches > left, left-len(batches)
		if goOn, err = o.relay(ctx, batches, read, &p); err != nil {
			refused = err
		}
		goOn = goOn && left > 0
	}
	return p, refused
}

// delivery is one batch on its way.
type delivery struct {
	Token     string   `msgpack:"token"`
	Delivered bool     `msgpack:"delivered"`
	Markers   []string `msgpack:"markers,omitempty"`

	byQueue map[string]*push
}

// relay delivers the outbox's first batches, and reports whether it is worth going on to others.
func (o Outbox) relay(ctx context.Context, batches [][]byte, read time.Time, passed *Passed) (goOn bool, refused error) {
	db, goOn := o.group.Store(), true
	all, byQueue := make([]*delivery, len(batches)), map[string][]*delivery{}
	for i, batch := range batches {
		token, body, _ := bytes.Cut(batch, []byte("\n"))
		pushes, err := o.sortBatch(body)
		if all[i] = (&delivery{Token: string(token), Delivered: err == nil, byQueue: pushes}); err != nil {
			refused = err
		}
		for name, p := range pushes {
			p.Token, p.decided, p.ttl, p.forced = all[i].Token, read, UnackedMarkerTTL, true
			byQueue[name] = append(byQueue[name], all[i])
		}
	}
	for name, deliveries := range byQueue {
		if err := o.deliver(ctx, New(db, name), deliveries, passed); err != nil {
			refused, goOn = fmt.Errorf("deliver to queue %s: %w", name, err), goOn && !store.Transient(err)
		}
	}

	removed, err := o.ack(ctx, all)
	for name, deliveries := range byQueue {
		var tokens []string
		for _, d := range deliveries {
			if slices.Contains(removed, d.Token) {
				tokens = append(tokens, d.Token)
			}
		}
		if len(tokens) > 0 {
			New(db, name).ShortenMarkers(ctx, tokens...)
		}
	}
	return goOn && err == nil, errors.Join(refused, err)
}

// deliver pushes one queue's part of some batches in one round trip, and marks those batches of which it refuses any.
func (o Outbox) deliver(ctx context.Context, q *Queue, deliveries []*delivery, passed *Passed) (refused error) {
	calls, hasJobs := make([]*script.Call, len(deliveries)), false
	for i, d := range deliveries {
		calls[i] = q.pushCall(d.byQueue[q.name])
	}
	script.Run(ctx, q.Client(), calls...)
	errs := make([]error, len(deliveries))
	var crossing sync.WaitGroup
	for i, d := range deliveries {
		p := d.byQueue[q.name]
		if errs[i] = q.pushed(p, calls[i]); errors.Is(errs[i], ErrLate) {
			errs[i] = q.push(ctx, p) // The reply has shown that node's clock.
		}
		if !q.Store().Cluster() {
			d.Markers = append(d.Markers, q.Companion("sent:"+d.Token))
		} else if errs[i] == nil { // The marker is in another Cluster slot, so replicas stand in. The pushes share a WAIT.
			crossing.Go(func() { errs[i] = q.ReplicateCrossing(ctx, p.WriteID) })
		}
	}
	crossing.Wait()
	for i, d := range deliveries {
		if errs[i] != nil {
			d.Delivered, refused = false, errs[i]
			continue
		}
		p := d.byQueue[q.name]
		hasJobs, passed.Ends, passed.Jobs = hasJobs || len(p.items) > 0, passed.Ends+p.ends.count, passed.Jobs+len(p.items)
		if p.ends.launches && !slices.Contains(passed.launching, q.name) {
			passed.launching = append(passed.launching, q.name)
		}
	}
	if hasJobs && q.Key() != o.group.Key() {
		q.NoteSent(ctx)
	}
	return refused
}
