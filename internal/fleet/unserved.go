package fleet

import (
	"context"
	"sync"
	"time"

	"jobd/internal/store"
	"jobd/internal/store/script"
)

const (
	// MaxUnserved bounds the list of queues that were sent jobs while nobody served them. Anyone can
	// make up a name. A full list takes no more, so that such names cannot turn over in the metrics either.
	MaxUnserved = 100

	// rosterLife is how long a process relies on its last look at the registry, and rosterPause how long
	// it waits after a look that failed. rosterWait bounds how long a look holds up its caller.
	rosterLife, rosterPause, rosterWait = time.Second, 10 * time.Second, time.Second
)

var unservedScript = script.Load("unserved", sources)

// roster is a process's recent knowledge of which queues are served.
type roster struct {
	mu    sync.Mutex
	until time.Time
	// served is nil if the registry could not be read.
	served map[string]bool
	// refused says that the list has been found full since then, or could not be written.
	refused bool
	// noted has the queues that NoteSentOften has listed within rosterLife, and whether each has been sent more since.
	noted map[string]bool
}

type rosterKey struct{}

func rosterOf(db *store.Store) *roster {
	return db.Attached(rosterKey{}, func() any { return &roster{noted: map[string]bool{}} }).(*roster)
}

// lacks needs the mutex.
func (r *roster) lacks(ctx context.Context, db *store.Store, queue string) bool {
	if time.Now().After(r.until) {
		r.served, r.refused, r.until = nil, false, time.Now().Add(rosterPause)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rosterWait)
		defer cancel()
		instances, err := Instances(ctx, db)
		if err != nil {
			return false
		}
		r.served, r.until = map[string]bool{}, time.Now().Add(rosterLife)
		for _, in := range instances {
			for _, name := range in.Queues {
				r.served[name] = r.served[name] || in.Running(db.Now()) && !in.Services[name].Draining
			}
		}
	}
	return r.served != nil && !r.served[queue]
}

// IsUnserved reports whether no instance took the queue's jobs a moment ago. It is false if that cannot be
// read, as by a producer whose Redis user may reach only its queues. It costs about one command a second.
func IsUnserved(ctx context.Context, db *store.Store, queue string) bool {
	r := rosterOf(db)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lacks(ctx, db, queue)
}

// NoteSent is IsUnserved for a queue that has just been sent jobs. It adds an unserved one to the list, so that
// operators see it. The jobs are safe either way, so a failure is left to the next call.
func NoteSent(ctx context.Context, db *store.Store, queue string) (unserved bool) {
	r := rosterOf(db)
	r.mu.Lock()
	unserved = r.lacks(ctx, db, queue)
	refused := r.refused
	r.mu.Unlock()
	if !unserved || refused {
		return unserved
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rosterWait)
	defer cancel()
	if full, err := ListUnserved(ctx, db, queue); full || err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.refused = true
	}
	return true
}

// NoteSentOften is NoteSent for a process that goes on running, and may send a queue thousands of jobs a second.
// It lists the queue at once, and one call at the end of rosterLife stands for all that were sent until then.
func NoteSentOften(ctx context.Context, db *store.Store, queue string) (unserved bool) {
	r := rosterOf(db)
	r.mu.Lock()
	unserved = r.lacks(ctx, db, queue)
	_, again := r.noted[queue]
	if unserved {
		r.noted[queue] = again
	}
	r.mu.Unlock()
	if !unserved || again {
		return unserved
	}
	time.AfterFunc(rosterLife, func() {
		r.mu.Lock()
		more := r.noted[queue]
		delete(r.noted, queue)
		r.mu.Unlock()
		if more { // A sweep may have found the queue empty in between.
			NoteSent(context.Background(), db, queue)
		}
	})
	return NoteSent(ctx, db, queue)
}

// ListUnserved adds a queue to the list, and reports whether that was too full for it.
func ListUnserved(ctx context.Context, db *store.Store, queue string) (full bool, err error) {
	var r struct {
		Full bool `msgpack:"full"`
	}
	_, err = unservedScript.Run(ctx, db.Client(), []string{db.UnservedKey()}, map[string]any{"name": queue, "most": MaxUnserved}, &r)
	return r.Full, err
}

// UnlistUnserved takes a queue off the list.
func UnlistUnserved(ctx context.Context, db *store.Store, queue string) error {
	return db.Client().ZRem(ctx, db.UnservedKey(), queue).Err()
}

// Unserved is the list. A queue stays on it until the leader's next sweep after it has been emptied or is served.
// Unlike those of Served, these queues may be another program's, so nothing recovers their processing lists.
func Unserved(ctx context.Context, db *store.Store) ([]string, error) {
	return db.Client().ZRange(ctx, db.UnservedKey(), 0, MaxUnserved-1).Result()
}
