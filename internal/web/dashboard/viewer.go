package dashboard

import (
	"context"
	"net/http"
	"slices"

	"jobd/internal/admin"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/web/auth"
)

// viewer is whoever is logged in. The zero viewer may do nothing.
//
// A template asks it which controls to show: {{if $.Viewer.CanOperate .Queue}}. What the server
// allows is decided by the route's need and by dashboard.queue, whatever a page has shown.
type viewer struct{ token auth.ScopedToken }

type viewerKey struct{}

func viewerOf(r *http.Request) viewer {
	v, _ := r.Context().Value(viewerKey{}).(viewer)
	return v
}

// LoggedIn is false on the pages that need no login.
func (v viewer) LoggedIn() bool { return v.token.Check(auth.Read) == nil }

// Name is the name of a scoped token, and empty for the main one.
func (v viewer) Name() string { return v.token.Name }

// Queues is empty for a viewer who may see all of them.
func (v viewer) Queues() []string { return v.token.Queues }

// Each of these reports whether the viewer has the ability on the queues or, given none, on any queue.
func (v viewer) CanRead(queues ...string) bool { return v.token.Check(auth.Read, queues...) == nil }
func (v viewer) CanOperate(queues ...string) bool {
	return v.token.Check(auth.Operate, queues...) == nil
}
func (v viewer) CanEnqueue(queues ...string) bool {
	return v.token.Check(auth.Enqueue, queues...) == nil
}

// SeesFleet reports whether the viewer may see what belongs to no one queue, such as cron entries and doctor's findings.
func (v viewer) SeesFleet() bool { return v.token.CheckAll(auth.Read) == nil }

// need says why a token may not use a route, or nil.
type need func(auth.ScopedToken) error

// onFleet needs the abilities on every queue. It is the need of any route that does not keep to the viewer's queues.
func onFleet(can ...auth.Ability) need {
	return func(t auth.ScopedToken) error { return t.CheckAll(can...) }
}

// onOwnQueues needs the ability on any queue. The route reaches queues only through
// dashboard.queue, dashboard.queueNames and dashboard.readOverview, which keep to the viewer's.
func onOwnQueues(can auth.Ability) need {
	return func(t auth.ScopedToken) error { return t.Check(can) }
}

// admit passes on a request whose token can read and meets the need, together with its viewer.
func (d *dashboard) admit(meets need, next http.Handler) http.Handler {
	return d.Guard.Require(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, err := auth.CallerOf(r).Scope()
		// The request is changed in place, since the log of operators' actions reads its form afterwards.
		*r = *r.WithContext(context.WithValue(r.Context(), viewerKey{}, viewer{token}))
		if err == nil {
			err = token.Check(auth.Read)
		}
		if err == nil {
			err = meets(token)
		}
		if err != nil {
			d.fail(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	}), http.HandlerFunc(d.deny))
}

// queue returns the named queue, if the viewer has the ability on it.
// Only configured ones are remembered, since anyone can make up a name.
func (d *dashboard) queue(r *http.Request, can auth.Ability, name string) (*queue.Queue, error) {
	if err := job.CheckQueueName(name); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v.", err)
	}
	if err := viewerOf(r).token.Check(can, name); err != nil {
		return nil, err
	}
	if d.Fleet.Configures(name) {
		return queue.Serve(d.Fleet.Store, name), nil
	}
	return queue.New(d.Fleet.Store, name), nil
}

// eachQueue is store.Store.Each for the named queues, if the viewer may read them.
func (d *dashboard) eachQueue(r *http.Request, names []string, atOnce int, read func(context.Context, int, *queue.Queue) error) error {
	return d.Fleet.Store.Each(r.Context(), len(names), atOnce, func(ctx context.Context, i int) error {
		q, err := d.queue(r, auth.Read, names[i])
		if err != nil {
			return err
		}
		return read(ctx, i, q)
	})
}

// queueNames lists the queues that the viewer may see.
func (d *dashboard) queueNames(r *http.Request) ([]string, error) {
	if own := viewerOf(r).Queues(); len(own) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(own))), nil
	}
	return d.Fleet.Queues(r.Context())
}

// readOverview reads as much of the fleet as the viewer may see.
func (d *dashboard) readOverview(r *http.Request) (*admin.Overview, error) {
	return d.Fleet.OverviewWithin(r.Context(), viewerOf(r).Queues())
}

// prune takes out of a job's tree whatever is in a queue that the viewer may not see.
func (v viewer) prune(t *admin.Tree) *admin.Tree {
	t.Branches = slices.DeleteFunc(t.Branches, func(child *admin.Tree) bool { return !v.CanRead(child.Queue) })
	if t.Census != nil {
		t.Census.Holds = slices.DeleteFunc(t.Census.Holds, func(h admin.QueueHold) bool { return !v.CanRead(h.Queue) })
	}
	for _, child := range t.Branches {
		v.prune(child)
	}
	return t
}
