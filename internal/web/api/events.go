package api

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"jobd/internal/events"
	"jobd/internal/job"
	"jobd/internal/web/auth"
)

const (
	// keepAlive is well within the minute after which proxies tend to give up.
	keepAlive = 15 * time.Second
	// maxFollowed bounds the queues that a request names, each of which is polled.
	maxFollowed = 100
)

func (s *server) events(c *call) error {
	o := events.Options{
		Filter: events.Filter{Types: c.query["event"], Type: c.query.Get("type"), Key: c.query.Get("key"), ID: c.one("id")},
		Since:  c.since(),
	}
	for _, name := range o.Types {
		if err := events.CheckType(name); err != nil {
			c.reject("event %v", err)
		}
	}
	queues := slices.Compact(slices.Sorted(slices.Values(c.query["queue"])))
	for _, name := range queues {
		if err := job.CheckQueueName(name); err != nil {
			c.reject("%v", err)
		}
	}
	if len(queues) > maxFollowed {
		c.reject("%d queues are named: name at most %d, or none for all", len(queues), maxFollowed)
	}
	if c.bad != nil {
		return c.bad
	}
	t, err := c.caller.Scope()
	if err != nil {
		return err
	}
	if len(queues) == 0 {
		queues = slices.Compact(slices.Sorted(slices.Values(t.Queues)))
	}
	if err := t.Check(auth.Read, queues...); err != nil {
		return err
	}
	if err := s.streams.enter(c.ctx, 0); err != nil {
		return err
	}
	defer s.streams.leave()
	return s.stream(c, queues, o)
}

// stream hands over one event at a time, so nothing piles up for a slow reader.
func (s *server) stream(c *call, queues []string, o events.Options) (err error) {
	ctx, stop := s.untilShutdown(c.ctx)
	defer stop()
	if len(queues) == 0 {
		if queues, err = s.Fleet.Queues(ctx); err != nil {
			return err
		}
	}
	ctx, release := c.caller.While(ctx, auth.Read, queues...)
	defer release()
	frames := make(chan string)
	offer := func(frame string) {
		select {
		case frames <- frame:
		case <-ctx.Done():
		}
	}
	o.Ready = func() { offer(": ready\n\n") }
	o.Missed = func(queue string) { offer(frame("missed", map[string]string{"queue": queue})) }
	var ended error
	go func() {
		defer close(frames)
		ended = events.Follow(ctx, s.Fleet.Store, queues, o, func(e events.Event) error {
			offer(frame("message", e))
			return ctx.Err()
		})
	}()

	first, open := <-frames
	if !open {
		return ended
	}
	c.w.Header().Set("Content-Type", "text/event-stream")
	c.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	ticks := time.NewTicker(keepAlive)
	defer ticks.Stop()
	for next := first; open && c.r.Method != http.MethodHead && flush(c.w, next) == nil; {
		select {
		case next, open = <-frames:
		case <-ticks.C:
			next = ": keep-alive\n\n"
		}
	}
	if refusal := c.caller.Check(auth.Read, queues...); refusal != nil {
		_ = flush(c.w, frame("failure", explain(refusal))) // the stream ends either way
	} else if !open && ctx.Err() == nil {
		_ = flush(c.w, frame("failure", explain(ended)))
	}
	stop()
	for open {
		_, open = <-frames
	}
	return nil
}

// frame relies on JSON for having no line breaks, which would end the data.
func frame(name string, data any) string {
	text, err := json.Marshal(data)
	if err != nil {
		return ": an event that is not JSON was left out\n\n"
	}
	return fmt.Sprintf("event: %s\ndata: %s\n\n", name, text)
}

func flush(w http.ResponseWriter, text string) error {
	control := http.NewResponseController(w)
	if err := control.SetWriteDeadline(time.Now().Add(writeTime)); err != nil {
		return err
	}
	if _, err := io.WriteString(w, text); err != nil {
		return err
	}
	return control.Flush()
}
