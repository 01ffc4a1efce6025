package queue

import "context"

var announceScript = loadScript("announce")

// announce deletes some of the queue's keys and announces events, in one step. It
// returns how many of the keys existed.
func (q *Queue) announce(ctx context.Context, drop []string, events ...announcement) (int, error) {
	var r struct {
		Dropped int `msgpack:"dropped"`
	}
	_, err := announceScript.Run(ctx, q.store.client, q.keys, struct {
		Source string         `msgpack:"source"`
		Drop   []string       `msgpack:"drop,omitempty"`
		Events []announcement `msgpack:"events,omitempty"`
	}{q.store.source, drop, events}, &r)
	return r.Dropped, err
}
