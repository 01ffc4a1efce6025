package queue

import "context"

var announceScript = loadScript("announce")

// Announce deletes some of the queue's keys and announces events, in one step. It
// returns how many of the keys existed.
func (q *Queue) Announce(ctx context.Context, drop []string, events ...Announcement) (int, error) {
	var r struct {
		Dropped int `msgpack:"dropped"`
	}
	_, err := q.Run(ctx, announceScript, struct {
		Source string         `msgpack:"source"`
		Drop   []string       `msgpack:"drop,omitempty"`
		Events []Announcement `msgpack:"events,omitempty"`
	}{q.Store().Source(), drop, events}, &r)
	return r.Dropped, err
}
