package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"jobd/internal/events"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/transcript"
)

// A glance reads at most GlanceDepth jobs of each state that has no index, for at most glanceTime.
const (
	GlanceDepth = 500
	glanceTime  = 250 * time.Millisecond
)

// StateUnknown is that of a job which was not found, and of which no end is known.
const StateUnknown inspect.State = "unknown"

// Lead is what someone who follows one job knows of it.
type Lead struct {
	// Name is a ref, a digest or an id.
	Name string
	// ID is the job's id, if that is known too. A digest changes when its job is taken, and then only the id finds it.
	ID string
	// Seen is when the job last had its digest, if it has been seen.
	Seen time.Time
}

// Trail is one job at any point of its life. Once the job has ended, its State is its outcome. Its Record
// is then set if one is kept, and its Entry is nil unless that record has the job.
type Trail struct {
	Job
	// InQueue says that the job was found in its queue, so that it can still change.
	InQueue    bool
	Transcript transcript.Transcript
	// Tree is nil until ReadStatus.
	Tree *Tree
	// Others have the same id. More says that there are further ones.
	Others []Job
	More   bool
}

// Lead finds the same job again.
func (t *Trail) Lead(now time.Time) Lead { return Lead{Name: t.Handle(), ID: t.Job.Job.ID, Seen: now} }

// Glance looks for a job at a cost that does not grow with the backlog. It returns nil for a job that is
// deep in a list, or that has left no record.
func Glance(ctx context.Context, q *queue.Queue, lead Lead) (*Trail, error) {
	// The order is that of the likeliest first. A job that slips past is found by the next look.
	states := slices.Concat(active, []inspect.State{inspect.StateWaiting, inspect.StateHeld, inspect.StateDead})
	if r, err := lead.record(ctx, q); err != nil || r != nil && r.Outcome != job.Dead {
		return trailOfRecord(r, err)
	}
	for _, state := range states {
		if j, err := glanceIn(ctx, q, state, lead.Name, func(Job) bool { return true }); err != nil || j != nil {
			return trailOfJob(j, err)
		}
	}
	if !lead.mayBeRenamed() {
		return nil, nil
	}
	for _, state := range append(slices.Clip(active), inspect.StateDead) {
		j, err := glanceIn(ctx, q, state, lead.ID, func(j Job) bool {
			return j.StartedAt().After(lead.Seen) || j.Job.LastErrorAt.After(lead.Seen) || j.Job.Wait != nil && j.Job.Wait.Since.After(lead.Seen)
		})
		if err != nil || j != nil {
			return trailOfJob(j, err)
		}
	}
	return nil, nil
}

// mayBeRenamed reports whether a job with the lead's id that has run since it was seen is taken for the same job.
func (l Lead) mayBeRenamed() bool { return l.ID != "" && !l.Seen.IsZero() && queue.IsDigest(l.Name) }

// record finds how the job ended, if that is kept. A job's own keep has it under its id alone.
func (l Lead) record(ctx context.Context, q *queue.Queue) (*queue.Record, error) {
	for _, name := range slices.Compact([]string{l.Name, cmp.Or(l.ID, l.Name)}) {
		r, err := q.FindRecord(ctx, name)
		if err != nil || r != nil && r.Outcome.Ends() && (r.Ref == l.Name || l.mayBeRenamed() && r.Finished().After(l.Seen)) {
			return r, err
		}
	}
	return nil, nil
}

func glanceIn(ctx context.Context, q *queue.Queue, state inspect.State, name string, wanted func(Job) bool) (found *Job, err error) {
	f := Filter{IDs: []string{name}}
	selects, seen, began := f.selector(), 0, time.Now()
	err = inspect.Browse(ctx, q, f.scope(state), func(item inspect.Item) bool {
		if j, selected := selects(item); selected && wanted(j) {
			found = &j
		}
		seen++
		return found == nil && (slices.Contains(active, state) || seen < GlanceDepth && time.Since(began) < glanceTime)
	})
	return found, err
}

// Track searches the whole queue and its records for a job. Of several with one id it takes one that
// is running, or else the first. It returns nil if there is none. progress is as in a Filter.
func Track(ctx context.Context, q *queue.Queue, lead Lead, progress func()) (*Trail, error) {
	var s Story
	search := func(name string) error {
		return insist(func(repeated bool) (bool, error) {
			return s.locate(ctx, q, name, Filter{Progress: progress, repeated: repeated})
		})
	}
	err := search(lead.Name)
	if err == nil && s.Empty() && lead.ID != "" {
		if queue.IsDigest(lead.Name) {
			err = search(lead.ID)
		} else {
			s.Kept, err = lead.record(ctx, q)
		}
	}
	if len(s.Jobs) == 0 {
		return trailOfRecord(s.Kept, err)
	}
	chosen := max(0, slices.IndexFunc(s.Jobs, func(j Job) bool { return j.State == inspect.StateProcessing }))
	t := &Trail{Job: s.Jobs[chosen], InQueue: true, Others: slices.Delete(slices.Clone(s.Jobs), chosen, chosen+1), More: s.More}
	if ended := s.Ended(); ended != nil {
		t.Others = append(t.Others, jobOfRecord(ended))
	}
	return t, err
}

func trailOfJob(j *Job, err error) (*Trail, error) {
	if err != nil {
		return nil, err
	}
	return &Trail{Job: *j, InQueue: true}, nil
}

func trailOfRecord(r *queue.Record, err error) (*Trail, error) {
	if err != nil || r == nil {
		return nil, err
	}
	return &Trail{Job: jobOfRecord(r)}, nil
}

func jobOfRecord(r *queue.Record) Job {
	if j, whole := (Story{Kept: r}).KeptJob(); whole {
		return j
	}
	j := &job.Job{ID: r.ID, Attempts: r.Attempts, LastError: r.Error, Bookkeeping: job.Bookkeeping{Ref: r.Ref}}
	return Job{Summary: job.Summary{Job: j}, Item: inspect.Item{State: inspect.State(r.Outcome), Record: r}}
}

// Recall is what the recent events say of a job, and the transcript that outlasts it by a few seconds.
// It does not look in the queue, and returns nil if nothing is known.
func Recall(ctx context.Context, q *queue.Queue, lead Lead) (*Trail, error) {
	latest, err := events.Recent(ctx, q.Store(), q, 1, events.Filter{Match: func(e *events.Event) bool {
		id := e.Field("id")
		return id != "" && e.Type != "signalled" &&
			(id == lead.Name || e.Field("ref") == lead.Name || id == lead.ID && queue.IsDigest(lead.Name) && e.Time().After(lead.Seen))
	}})
	if err != nil {
		return nil, err
	}
	j := &job.Job{ID: lead.ID, Bookkeeping: job.Bookkeeping{Ref: lead.Name}}
	var outcome job.Outcome
	if len(latest) > 0 {
		e := latest[0]
		j.ID, j.Ref, j.Type, j.Key, outcome = e.Field("id"), e.Field("ref"), e.Field("type"), e.Field("key"), job.Outcome(e.Type)
		if r, err := (Lead{Name: j.Ref, ID: j.ID}).record(ctx, q); err != nil || r != nil {
			return trailOfRecord(r, err)
		}
	} else {
		t, err := q.Transcript(ctx, j.Ref)
		if err != nil || len(t.Runs) == 0 {
			return nil, err
		}
		outcome = t.LastRun().Outcome
	}
	state := StateUnknown
	if slices.Contains(job.Outcomes, outcome) && outcome.Ends() {
		state = inspect.State(outcome)
	}
	return &Trail{Job: Job{Summary: job.Summary{Job: j}, Item: inspect.Item{State: state}}}, nil
}

// IsOver reports whether the job is known to have ended for good. A dead one may have been retried since.
func (t *Trail) IsOver() bool {
	return !t.InQueue && t.State != StateUnknown && t.State != inspect.StateDead
}

// ReadTranscript fills in Transcript.
func (t *Trail) ReadTranscript(ctx context.Context, q *queue.Queue) (err error) {
	if t.Record != nil {
		t.Transcript, err = transcriptOf(ctx, q, t.Record)
	} else {
		t.Transcript, err = q.Transcript(ctx, t.Job.Job.Ref)
	}
	return err
}

// ReadStatus fills in Why and Tree.
func (t *Trail) ReadStatus(ctx context.Context, q *queue.Queue) (err error) {
	if t.Tree = new(Tree); !t.InQueue {
		return nil
	}
	jobs := []Job{t.Job}
	if err := explainAll(ctx, q, jobs); err != nil {
		return err
	}
	t.Why = jobs[0].Why
	if t.Tree, err = readNode(ctx, q, t.Job); err != nil {
		return err
	}
	return Story{Trees: []*Tree{t.Tree}}.ReadTrees(ctx, q.Store())
}
