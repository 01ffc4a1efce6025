package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobd/internal/admin"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/web/auth"
)

// repeatable parameters may be given more than once.
var repeatable = []string{"id", "state", "queue", "event", "meta"}

// call is one request. Its readers of parameters keep their first mistake in bad,
// which a handler checks before it acts.
type call struct {
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	caller auth.Caller
	q      *queue.Queue // if the path names one
	now    time.Time
	query  url.Values
	bad    error
}

// newCall refuses whatever the route would ignore: a filter that is dropped in silence widens a deletion.
func (s *server) newCall(rt route, w http.ResponseWriter, r *http.Request) (*call, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	c := &call{ctx: r.Context(), w: w, r: r, caller: auth.CallerOf(r), now: s.Fleet.Store.Now(), query: query}
	if err := rt.need.check(c); err != nil {
		return nil, err
	}
	if err != nil {
		return nil, invalid("the query cannot be read (%v): percent-encode its values", err)
	}
	for name, values := range query {
		switch known := strings.Fields(rt.params); {
		case len(known) == 0:
			return nil, invalid("unknown parameter %.40q: this route takes none", name)
		case !slices.Contains(known, name):
			return nil, invalid("unknown parameter %.40q: this route takes %s", name, strings.Join(known, ", "))
		case len(values) > 1 && !slices.Contains(repeatable, name):
			return nil, invalid("%s is given %d times: give it once", name, len(values))
		case slices.Contains(values, "") && (name != "key" || !strings.HasSuffix(rt.path, "/cache")):
			return nil, invalid("%s is empty: give it a value, or leave it out", name)
		}
	}
	if !rt.takesBody() {
		// Some clients cannot POST without a body, and send an empty object.
		body, err := io.ReadAll(io.LimitReader(r.Body, 16))
		if text := string(bytes.TrimSpace(body)); err != nil || len(body) == 16 || text != "" && text != "{}" {
			return nil, invalid("this route takes no body: put its parameters in the query")
		}
	}
	if name := r.PathValue("queue"); name != "" {
		if err := job.CheckQueueName(name); err != nil {
			return nil, invalid("%v", err)
		}
		c.q = queue.New(s.Fleet.Store, name)
	}
	return c, nil
}

func (c *call) reject(format string, args ...any) {
	if c.bad == nil {
		c.bad = invalid(format, args...)
	}
}

// parsed reads a parameter, or returns the zero value if it is absent.
func parsed[T any](c *call, name string, parse func(string) (T, error)) (value T) {
	if c.query.Has(name) {
		var err error
		if value, err = parse(c.query.Get(name)); err != nil {
			c.reject("%s: %v", name, err)
		}
	}
	return value
}

// one reads a repeatable parameter on a route that can use only one value.
func (c *call) one(name string) string {
	if n := len(c.query[name]); n > 1 {
		c.reject("%s is given %d times: give it once", name, n)
	}
	return c.query.Get(name)
}

func (c *call) number(name string, least, most int) int {
	n, err := strconv.Atoi(c.query.Get(name))
	if c.query.Has(name) && (err != nil || n < least || n > most) {
		c.reject("%s is %.40q: use a whole number from %d to %d", name, c.query.Get(name), least, most)
	}
	return n
}

func (c *call) duration(name string, most time.Duration) time.Duration {
	d := parsed(c, name, job.ParseDuration)
	if d < 0 || d > most {
		c.reject("%s is %.40q: use at most %s", name, c.query.Get(name), job.FormatDuration(most))
	}
	return d
}

func (c *call) since() time.Time {
	return parsed(c, "since", func(text string) (time.Time, error) { return admin.ParseSince(text, c.now) })
}

// all reports whether the caller asked for everything, which is never implied.
func (c *call) all() bool {
	all := c.flag("all")
	return all != nil && *all
}

// flag reads a parameter that is true or false. It is nil if the parameter is absent.
func (c *call) flag(name string) *bool {
	text := c.query.Get(name)
	if text == "" {
		return nil
	}
	if text != "true" && text != "false" {
		c.reject("%s is %.40q: use true or false", name, text)
	}
	return new(text == "true")
}

// states reads the state parameter. Without it, it is all that are allowed.
func (c *call) states(allowed []inspect.State) []inspect.State {
	named := c.query["state"]
	for _, name := range named {
		if !slices.Contains(allowed, inspect.State(name)) {
			c.reject("state is %.40q: this route takes %v", name, allowed)
		}
	}
	return slices.DeleteFunc(slices.Clone(allowed), func(s inspect.State) bool {
		return len(named) > 0 && !slices.Contains(named, string(s))
	})
}

// filter reads every condition but limit.
func (c *call) filter() admin.Filter {
	get := c.query.Get
	meta, err := admin.ParseMeta(c.query["meta"])
	if err != nil {
		c.reject("meta: %v", err)
	}
	return admin.Filter{
		IDs: c.query["id"], Type: get("type"), Key: get("key"), Error: get("error"), Grep: get("grep"),
		Since: c.since(), Meta: meta, Group: get("group"), Digest: get("digest"), Retries: c.flag("retries"),
	}
}

// maxCount bounds a limit or an offset that costs only time.
const maxCount = 1_000_000

// selection reads the jobs that an action applies to.
func (c *call) selection() admin.Filter {
	f := c.filter()
	switch all := c.all(); {
	case f.Empty() && !all:
		c.reject("no jobs are selected: give id, type, key, error, grep, since, meta, group or digest, or all=true for every job")
	case !f.Empty() && all:
		c.reject("give filters or all=true, not both")
	}
	f.Limit = c.number("limit", 1, maxCount)
	return f
}
