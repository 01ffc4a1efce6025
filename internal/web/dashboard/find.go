package dashboard

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"slices"

	"jobd/internal/admin"
	"jobd/internal/events"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
)

const (
	// maxResults is how many matches a search across queues lists.
	maxResults = 100
	// longList is how many jobs of each list a search reads before it goes further into any.
	longList = 10_000
	// shortList is how many jobs a list may have to be read beside others.
	shortList = 1000
)

type findView struct {
	Search       search
	Queues       []string
	Queue, State string
	Table        *table
	// More says that the results are full, and Cut that the time ran out. Otherwise Unread has only long lists.
	More, Cut bool
	Unread    []*part
	// Total is how many jobs the chosen queues and states have.
	Total int
	// Events is the history of an id that no job has any longer.
	Events []event
}

// part is the jobs of one queue in one state.
type part struct {
	Queue      *queue.Queue
	Tab        tab
	Size, Seen int
	// cost is how many jobs the search has to read there.
	cost int
	rows []tableRow
	// whole says that the search has read it to its end.
	whole bool
}

// findPage searches all the viewer's queues.
func (d *dashboard) findPage(r *http.Request) (*view, error) {
	if r.FormValue("by") == "" {
		r.Form.Set("by", "id")
	}
	s, filter, err := readSearch(r)
	if err != nil {
		return nil, err
	}
	v := &findView{Search: s, Queue: r.FormValue("queue"), State: r.FormValue("state")}
	page := &view{Title: "Search", Section: "search", Data: v}
	if v.Queues, err = d.queueNames(r); err != nil || s.Text == "" {
		return page, err
	}
	parts, err := d.partsToSearch(r, v)
	if err != nil {
		return nil, err
	}
	rows, err := d.searchParts(r, v, parts, filter)
	if err != nil {
		return nil, err
	}
	v.Table = d.newTable(r, tab{When: "When"}, rows)
	if len(rows) == 0 && s.By == "id" {
		v.Events, err = d.recentEvents(r, v.searched(), events.Filter{ID: s.Text})
	}
	return page, err
}

// partsToSearch puts the cheapest first, so that one long backlog does not use up the time of all the others.
func (d *dashboard) partsToSearch(r *http.Request, v *findView) (parts []*part, err error) {
	wanted := slices.DeleteFunc(slices.Clone(tabs), func(t tab) bool { return t.Name == tabRetries })
	for i := range wanted {
		wanted[i].retries = nil
	}
	if v.State != "" {
		wanted = wanted[:1]
		if wanted[0], err = findTab(v.State); err != nil {
			return nil, err
		}
	}
	names := v.searched()
	queues, stats := make([]*queue.Queue, len(names)), make([]inspect.Stats, len(names))
	err = d.eachQueue(r, names, store.Small, func(ctx context.Context, i int, q *queue.Queue) (err error) {
		queues[i] = q
		stats[i], err = inspect.Count(ctx, q)
		return err
	})
	if err != nil {
		return nil, err
	}
	shared, err := queue.SharedSet(d.Fleet.Store).Len(r.Context())
	if err != nil && !store.WrongType(err) {
		return nil, err
	}
	for i, q := range queues {
		for _, t := range wanted {
			p := &part{Queue: q, Tab: t, Size: sizeOf(stats[i], t.State)}
			if v.Total += p.Size; v.Search.By != "id" || !admin.Indexed(t.State) {
				p.cost = p.Size
			}
			// The count of scheduled jobs leaves out those in scheduled:jobs.
			if p.Size > 0 || t.State == inspect.StateScheduled && shared > 0 {
				parts = append(parts, p)
			}
		}
	}
	slices.SortStableFunc(parts, func(a, b *part) int { return cmp.Compare(a.cost, b.cost) })
	return parts, nil
}

func (v *findView) searched() []string {
	if v.Queue != "" {
		return []string{v.Queue}
	}
	return v.Queues
}

var errRefFound = errors.New("the only job with this ref has been found")

// searchParts lists the matches, and notes in v which parts it has not read to their end. It reads the
// start of every part first, which has the next jobs to run and the latest to die.
func (d *dashboard) searchParts(r *http.Request, v *findView, parts []*part, f admin.Filter) ([]tableRow, error) {
	found := func() (rows []tableRow) {
		for _, p := range parts {
			rows = append(rows, p.rows...)
		}
		return rows
	}
	hurried := v.Search.By == "id" && r.FormValue("whole") == ""
	e, err := d.scan(r.Context(), func(ctx context.Context, progress func()) error {
		f.Progress, f.Transit = progress, new(inspect.Transit)
		if err := d.passOver(ctx, parts, f); err != nil {
			return err
		}
		for _, most := range []int{longList, math.MaxInt} {
			for _, p := range parts {
				if most > longList && hurried && len(found()) > 0 {
					return nil
				}
				if err := d.searchPart(ctx, p, f, most, maxResults-len(found())+len(p.rows)); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if v.More, v.Cut = errors.Is(err, errPageFull), e.Cut; v.More || errors.Is(err, errRefFound) {
		return found(), nil
	}
	v.Unread = slices.DeleteFunc(slices.Clone(parts), func(p *part) bool { return p.whole || p.Size == 0 })
	return found(), err
}

// passOver reads the short parts side by side, and marks those without a match as read. So a search of
// hundreds of queues goes one by one only through the parts that have something to list.
func (d *dashboard) passOver(ctx context.Context, parts []*part, f admin.Filter) error {
	short := slices.DeleteFunc(slices.Clone(parts), func(p *part) bool { return p.cost > shortList })
	if len(short) <= len(tabs) {
		return nil
	}
	f.Progress = nil
	return d.Fleet.Store.Each(ctx, len(short), store.Large, func(ctx context.Context, i int) error {
		p := short[i]
		err := admin.List(ctx, p.Queue, []inspect.State{p.Tab.State}, p.Tab.narrow(f), func(admin.Job) error { return errPageFull })
		if p.whole = err == nil; errors.Is(err, errPageFull) {
			return nil
		}
		return err
	})
}

// searchPart reads a part from its start, up to about the most jobs, and has room for so many matches.
func (d *dashboard) searchPart(ctx context.Context, p *part, f admin.Filter, most, room int) error {
	if p.whole {
		return nil
	}
	limited, stop := context.WithCancel(ctx)
	defer stop()
	var rows []tableRow
	seen, progress := 0, f.Progress
	f.Progress = func() {
		if seen++; seen > most && p.cost > most {
			stop()
		}
		progress()
	}
	err := admin.List(limited, p.Queue, []inspect.State{p.Tab.State}, p.Tab.narrow(f), func(j admin.Job) error {
		if len(rows) == room {
			return errPageFull
		}
		listed, err := d.readRow(ctx, p.Queue, j)
		if rows = append(rows, listed); err == nil && slices.Contains(f.IDs, j.Job.Ref) {
			return errRefFound
		}
		return err
	})
	// A second reading that is cut short may not get as far as the first.
	if p.whole = err == nil; p.whole || seen >= p.Seen || len(rows) > len(p.rows) {
		p.Seen, p.rows = seen, rows
	}
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return nil
	}
	return err
}
