package dashboard

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"jobd/internal/events"
	"jobd/internal/queue"
	"jobd/internal/store"
)

const feedSize = 50

type eventsView struct {
	Queues      []string
	Queue, Type string
	Events      []event
}

// event is an events.Event as a template reads it.
type event struct{ *events.Event }

// Took is the handler's time, or "" if none ran.
func (e event) Took() string {
	if seconds, _ := strconv.ParseFloat(e.Field("duration"), 64); seconds > 0 {
		return span(seconds)
	}
	return ""
}

// Batch describes an action on many jobs, and is "" for any other event.
func (e event) Batch() string {
	if n, err := strconv.Atoi(e.Field("count")); err == nil {
		return count(n, e.Field("state")+" job")
	}
	return ""
}

// Changed lists the fields that an edit changed, and is "" for any other event.
func (e event) Changed() string {
	var fields []string
	_ = json.Unmarshal([]byte(e.Field("changed")), &fields) // Other events have no such list.
	return strings.Join(fields, ", ")
}

func wrap(found []events.Event) []event {
	wrapped := make([]event, len(found))
	for i := range found {
		wrapped[i] = event{&found[i]}
	}
	return wrapped
}

// eventsPage reads the newest events each time and keeps no place, so it cannot fall behind.
func (d *dashboard) eventsPage(r *http.Request) (*view, error) {
	names, err := d.queueNames(r)
	if err != nil {
		return nil, err
	}
	v := eventsView{Queues: names, Queue: r.FormValue("queue"), Type: r.FormValue("type")}
	if v.Queue != "" {
		names = []string{v.Queue}
	}
	var filter events.Filter
	if v.Type != "" {
		filter.Types = []string{v.Type}
	}
	if !wants(r, "feed", v.Type == "") { // a rare type takes a search of every stream
		names = nil
	}
	v.Events, err = d.recentEvents(r, names, filter)
	return &view{Title: "Events", Section: "events", Data: v}, err
}

// recentEvents reads the newest events of these queues that a filter selects.
func (d *dashboard) recentEvents(r *http.Request, names []string, filter events.Filter) (recent []event, err error) {
	found := make([][]events.Event, len(names))
	err = d.eachQueue(r, names, store.Large, func(ctx context.Context, i int, q *queue.Queue) (err error) {
		found[i], err = events.Recent(ctx, d.Fleet.Store, q, feedSize, filter)
		return err
	})
	if err != nil {
		return nil, err
	}
	recent = wrap(slices.Concat(found...))
	slices.SortStableFunc(recent, func(a, b event) int { return b.Time().Compare(a.Time()) })
	return recent[:min(len(recent), feedSize)], nil
}
