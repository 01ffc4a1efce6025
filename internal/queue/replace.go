package queue

import (
	"context"
	"time"

	"jobd/internal/job"
)

// maxSearched is how many entries one call compares, in all, to find the jobs that it replaces.
const maxSearched = 200_000

var debouncedScript = loadScript("debounced")

// debounce and oldJob are described in replace.lua.
type (
	debounce struct {
		Name    string `msgpack:"name"`
		Ref     string `msgpack:"ref"`
		Since   int64  `msgpack:"since"`
		TTL     int64  `msgpack:"ttl"`
		Overdue bool   `msgpack:"overdue,omitempty"`
		// NewPlace keeps the job from taking the place of Old.
		NewPlace bool    `msgpack:"new_place,omitempty"`
		Old      *oldJob `msgpack:"old,omitempty"`
	}
	oldJob struct {
		Job       Schedule   `msgpack:"job"`
		Key       string     `msgpack:"key"`
		Priority  int        `msgpack:"priority,omitempty"`
		WaitLists []WaitList `msgpack:"wait_lists"`
		Depth     int        `msgpack:"depth"`
	}
)

// pendingJob is the latest job of a debounce name, while it is not running.
type pendingJob struct {
	// since is when the first of the jobs that it stands for was pushed. It is zero once the job has run.
	since time.Time
	entry []byte // nil if it did not fit into the reply
}

func (p *arrivals) debounceNames() (names []string) {
	seen := map[string]bool{}
	for _, e := range p.read {
		if j := e.job; j != nil && j.Debounce != "" && !j.Read && !seen[j.Debounce] {
			names, seen[j.Debounce] = append(names, j.Debounce), true
		}
	}
	return names
}

func (q *Queue) pendingDebounced(ctx context.Context, names []string) (map[string]pendingJob, error) {
	if len(names) == 0 {
		return nil, nil
	}
	var out struct {
		Pending []struct {
			Name   string `msgpack:"name"`
			Since  int64  `msgpack:"since"`
			Number int    `msgpack:"number"`
		} `msgpack:"pending"`
	}
	entries, err := q.Run(ctx, debouncedScript, map[string]any{"names": names}, &out)
	if err != nil {
		return nil, err
	}
	pending := make(map[string]pendingJob, len(out.Pending))
	for _, found := range out.Pending {
		var j pendingJob
		if found.Since != 0 {
			j.since = time.UnixMilli(found.Since)
		}
		if found.Number != 0 {
			j.entry = entries[found.Number-1]
		}
		pending[found.Name] = j
	}
	return pending, nil
}

// replacements works out which jobs the debounced jobs of a page replace.
type replacements struct {
	*arrivals
	pending map[string]pendingJob
	// latest has the index of each name's last job in the page, and places that of the move which has it.
	latest, places map[string]int
	// old has each name's pending job.
	old map[string]*job.Job
	// freed has the unique values that are free once the page has taken effect.
	freed map[string]bool
}

func newReplacements(p *arrivals, pending map[string]pendingJob) *replacements {
	return &replacements{p, pending, map[string]int{}, map[string]int{}, map[string]*job.Job{}, map[string]bool{}}
}

// hasToWait reports whether an entry is left for the next page, because only Redis can
// tell whether a job before it is a duplicate, or gives up its unique value.
func (r *replacements) hasToWait(e readEntry) bool {
	if e.job == nil || e.job.Read {
		return false
	}
	before, follows := r.latest[e.job.Debounce]
	return r.freed[e.job.Unique] || follows && (e.job.Unique != "" || r.read[before].job.Unique != "")
}

// add makes the job with this index the latest of its name, and applies its debounce_max.
func (r *replacements) add(i int) {
	j := r.read[i].job
	since := r.pending[j.Debounce].since
	if before, ok := r.latest[j.Debounce]; ok {
		since = time.UnixMilli(r.moves[r.places[j.Debounce]].Debounce.Since)
		r.end(always, r.read[before].job, job.Replaced)
	} else if old, err := job.Parse(r.pending[j.Debounce].entry); err == nil {
		if r.old[j.Debounce] = old; old.Unique != "" {
			r.freed[old.Unique] = true
		}
	}
	r.latest[j.Debounce] = i

	d := &debounce{Name: j.Debounce, Ref: j.Ref, Since: j.EnqueuedAt.UnixMilli()}
	if !since.IsZero() && since.Before(j.EnqueuedAt) {
		d.Since = since.UnixMilli()
	}
	if deadline := time.UnixMilli(d.Since).Add(j.DebounceMax); j.DebounceMax > 0 {
		if d.Overdue = !since.IsZero() && !deadline.After(r.now); j.RunAt.After(deadline) {
			j.RunAt = deadline
		}
	}
	d.TTL, r.moves[i].Debounce = markerLife(j, r.now), d
}

// takePlace follows add, once the job's move is decided. It does with a job earlier in the page
// what replace.lua does with a pending one, so that the order does not depend on where a page ends.
func (r *replacements) takePlace(i int) {
	j := r.read[i].job
	at, follows := r.places[j.Debounce]
	if r.places[j.Debounce] = i; !follows {
		return
	}
	old, m := r.moves[at], r.moves[i]
	if old.Later != nil || m.Later != nil || old.Key != m.Key || old.Priority != m.Priority || j.Ordered {
		m.Debounce.NewPlace, r.moves[at] = true, arrival{Drop: true}
		return
	}
	m.Debounce.NewPlace, m.Debounce.Overdue = old.Debounce.NewPlace, old.Debounce.Overdue
	r.moves[at], r.moves[i], r.places[j.Debounce] = m, arrival{Drop: true}, at
}

// finish has the last job of each name remove the job that was pending.
func (r *replacements) finish() {
	if len(r.old) == 0 {
		return
	}
	inPage := map[string]int{} // A pending job comes through the queue again when it is due.
	for i, e := range r.read[:len(r.moves)] {
		if e.job != nil && e.job.Debounce != "" {
			inPage[e.job.Ref] = i
		}
	}
	for name, old := range r.old {
		i := r.places[name]
		if at, ok := inPage[old.Ref]; ok {
			if at != i && !r.moves[at].Drop && r.moves[i].Unique == nil && !r.read[at].lost {
				r.moves[at] = arrival{Drop: true}
				r.end(always, r.read[at].job, job.Replaced)
			}
			continue
		}
		lists := []WaitList{DebounceList(old)}
		if old.Lock != "" {
			lists = append(lists, LockList(old))
		}
		if old.Cache != "" {
			lists = append(lists, CacheList(old))
		}
		stored := ScheduleJob(old, old.NotBefore())
		stored.Entry = string(r.pending[name].entry)
		key := old.LaneKey()
		if old.Expired(old.EnqueuedAt) {
			key = "" // A job that had expired when it was read is in a lane without limits.
		}
		r.moves[i].Debounce.Old = &oldJob{stored, key, old.Priority, lists, max(MaxBatch, maxSearched/len(r.old))}
		r.end(-i-1, old, job.Replaced)
	}
}
