package events

import (
	"cmp"
	"context"
	"time"

	"jobd/internal/queue"
	"jobd/internal/sleep"
	"jobd/internal/store"
)

// A follower polls, so it holds no connection of the pool however many queues it reads.
const (
	busyPause = 5 * time.Millisecond
	idlePause = 200 * time.Millisecond
)

// Options say which events to follow.
type Options struct {
	Filter
	// Since replays the streams from this time. Without it, only new events come.
	Since time.Time
	// NoFollow returns after the events that the streams hold now: all of them, without Since.
	NoFollow bool
	// Ready, if set, is called once, when every later event is sure to be read.
	Ready func()
	// Missed, if set, is told when a stream was trimmed past the follower's place in it.
	Missed func(queue string)
}

// Follow calls emit for each event of the queues, oldest first, until ctx ends or emit
// fails. It reads a queue's stream, where it keeps its place through an outage, and
// listens on the channel only while the queue has no usable history.
func Follow(ctx context.Context, db *store.Store, queues []string, o Options, emit func(Event) error) error {
	var feeds []*feed
	for _, name := range queues {
		f := &feed{client: db.Client(), q: queue.New(db, name), options: &o}
		defer f.hangUp()
		feeds = append(feeds, f)
	}
	if err := db.Each(ctx, len(feeds), store.Large, func(ctx context.Context, i int) error { return feeds[i].open(ctx) }); err != nil {
		return err
	}
	if o.Ready != nil {
		o.Ready()
	}
	pauses := sleep.Backoff(busyPause, idlePause)
	for {
		read, err := merge(ctx, db, feeds, &o, emit)
		if err != nil || o.NoFollow {
			return err
		}
		if read > 0 {
			pauses.Reset()
		}
		if !sleep.For(ctx, pauses.NextBackOff()) {
			return ctx.Err()
		}
	}
}

// merge emits in order of time until every feed has run dry, and
// returns how many events it has read.
func merge(ctx context.Context, db *store.Store, feeds []*feed, o *Options, emit func(Event) error) (read int, err error) {
	for _, f := range feeds {
		f.more = true
	}
	for polled := time.Now(); ; read++ {
		// A queue that never runs dry must not keep the others from being polled.
		stale := !o.NoFollow && time.Since(polled) > idlePause
		if err := fillEmpty(ctx, db, feeds, o, stale); err != nil {
			return read, err
		}
		var first *feed
		for _, f := range feeds {
			if len(f.unread) > 0 && (first == nil || f.unread[0].Time().Before(first.unread[0].Time())) {
				first = f
			}
		}
		if first == nil {
			return read, nil
		}
		if stale {
			polled = time.Now()
		}
		e := first.unread[0]
		if first.unread = first.unread[1:]; o.matches(&e) {
			if err := emit(e); err != nil {
				return read, err
			}
		}
	}
}

// fillEmpty fills, side by side, the empty feeds that may have more, or with all every empty one.
func fillEmpty(ctx context.Context, db *store.Store, feeds []*feed, o *Options, all bool) error {
	var empty []*feed
	for _, f := range feeds {
		if len(f.unread) == 0 && (f.more || all) {
			empty = append(empty, f)
		}
	}
	if len(empty) == 0 {
		return nil
	}
	err := db.Each(ctx, len(empty), store.Large, func(ctx context.Context, i int) error {
		if err := empty[i].fill(ctx); o.NoFollow || !store.Transient(err) {
			return err
		}
		return nil
	})
	for _, f := range empty {
		if f.missed && o.Missed != nil {
			o.Missed(f.q.Name())
		}
		f.missed = false
	}
	return cmp.Or(ctx.Err(), err)
}
