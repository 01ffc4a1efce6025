package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"jobd/internal/events"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
	"jobd/internal/transcript"
)

// A Story has at most this many jobs and events, and ends after the job that passes storyBytes.
const (
	storyJobs   = 20
	storyEvents = 100
	storyBytes  = 16 << 20
)

// Story is what one queue knows of an id.
type Story struct {
	Queue string
	Jobs  []Job
	// Trees has the tree of each job. Until ReadTrees, those have no branches.
	Trees []*Tree
	// Transcripts has the runs and the log of each job.
	Transcripts []transcript.Transcript
	// Kept is the latest end of a job with the id. That job is among Jobs too if it is dead, or has been retried since.
	Kept           *queue.Record
	KeptTranscript transcript.Transcript
	Events         []events.Event // oldest first
	// More says that further jobs have the id.
	More bool
}

// Empty reports whether nothing is known.
func (s Story) Empty() bool { return len(s.Jobs) == 0 && s.Kept == nil && len(s.Events) == 0 }

// Ended is Kept, unless the job that it is about is still in the queue.
func (s Story) Ended() *queue.Record {
	if s.Kept == nil || slices.ContainsFunc(s.Jobs, func(j Job) bool { return j.Job.Ref == s.Kept.Ref }) {
		return nil
	}
	return s.Kept
}

// KeptJob is the job of Kept as it ended, with its outcome for a state. It reports false if only the outcome was kept.
func (s Story) KeptJob() (Job, bool) {
	if s.Kept == nil || s.Kept.Entry == nil {
		return Job{}, false
	}
	return describe(inspect.Item{Entry: s.Kept.Entry, State: inspect.State(s.Kept.Outcome), Record: s.Kept}), true
}

// isFinal reports whether a record shows that the one job with this ref is gone for good.
func isFinal(r *queue.Record, ref string) bool {
	return r != nil && r.Ref == ref && r.Outcome.Ends() && r.Outcome != job.Dead
}

// locate makes one search for the jobs and the record that have a name, in the manner of a filter that has no conditions.
// It reports whether that settles it.
func (s *Story) locate(ctx context.Context, q *queue.Queue, id string, f Filter) (found bool, err error) {
	if s.Kept, err = q.FindRecord(ctx, id); err != nil || isFinal(s.Kept, id) {
		return s.Kept != nil, err
	}
	if s.Kept != nil && !s.Kept.Outcome.Ends() { // A cron entry's run has a record after each attempt.
		s.Kept = nil
	}
	size := 0
	f.IDs, f.Limit = []string{id}, storyJobs+1
	err = List(ctx, q, inspect.States, f, func(j Job) error {
		if s.More = s.More || len(s.Jobs) == storyJobs || size > storyBytes; !s.More {
			s.Jobs, size = append(s.Jobs, j), size+len(j.Entry)
		}
		return nil
	})
	// A job that has died may have been retried since, and have slipped past this search.
	return len(s.Jobs) > 0 || s.Kept != nil && s.Kept.Outcome != job.Dead, err
}

// Show finds the jobs with an id, ref or digest in any state, the latest record of one, and their recent events.
// progress, if set, is as in a Filter.
func Show(ctx context.Context, db *store.Store, q *queue.Queue, id string, progress func()) (Story, error) {
	s := Story{Queue: q.Name()}
	if id == "" {
		return s, nil
	}
	err := insist(func(repeated bool) (bool, error) {
		return s.locate(ctx, q, id, Filter{Progress: progress, repeated: repeated})
	})
	if err == nil {
		err = s.complete(ctx, db, q, id)
	}
	return s, err
}

// complete reads all else about what locate has found.
func (s *Story) complete(ctx context.Context, db *store.Store, q *queue.Queue, id string) (err error) {
	if err := explainAll(ctx, q, s.Jobs); err != nil {
		return err
	}
	for _, j := range s.Jobs {
		tree, err := readNode(ctx, q, j)
		if err != nil {
			return err
		}
		t, err := q.Transcript(ctx, j.Job.Ref)
		if err != nil {
			return err
		}
		s.Trees, s.Transcripts = append(s.Trees, tree), append(s.Transcripts, t)
	}
	if len(s.Jobs) > 0 && s.Jobs[0].Digest() == id {
		id = cmp.Or(s.Jobs[0].Job.Ref, s.Jobs[0].Job.ID, id)
	}
	if s.Events, err = events.Recent(ctx, db, q, storyEvents, events.Filter{ID: id}); err != nil {
		return err
	}
	slices.Reverse(s.Events)
	if s.Kept == nil && len(s.Events) > 0 {
		// The job may have ended during the search. Or its own keep has its outcome under its id, and this is its ref.
		kept, err := q.FindRecord(ctx, s.Events[0].Field("id"))
		if err != nil {
			return err
		}
		if kept != nil && kept.Outcome.Ends() && (kept.Ref == id || kept.ID == id) {
			s.Kept = kept
		}
	}
	if s.Kept == nil {
		return nil
	}
	if i := slices.IndexFunc(s.Jobs, func(j Job) bool { return j.Job.Ref == s.Kept.Ref }); i >= 0 && s.Kept.Entry == nil {
		s.KeptTranscript = s.Transcripts[i]
		return nil
	}
	s.KeptTranscript, err = transcriptOf(ctx, q, s.Kept)
	return err
}

func transcriptOf(ctx context.Context, q *queue.Queue, r *queue.Record) (transcript.Transcript, error) {
	if r.Entry == nil {
		return q.Transcript(ctx, r.Ref)
	}
	return r.Transcript(), nil
}

// ReadTrees finds some descendants of each job. Its cost does not grow with their number, or with a backlog.
func (s Story) ReadTrees(ctx context.Context, db *store.Store) error {
	r := treeReader{db: db}
	for _, root := range s.Trees {
		if err := r.grow(ctx, root); err != nil {
			return err
		}
	}
	return nil
}

// AppendJSON appends {"queue","jobs","more","kept","events"}, with payloads, states and the result as they were written.
func (s Story) AppendJSON(b []byte) []byte {
	b = append(job.AppendString(append(b, `{"queue":`...), s.Queue), `,"jobs":[`...)
	for i, j := range s.Jobs {
		if i > 0 {
			b = append(b, ',')
		}
		if b = reopen(AppendJSON(b, j, s.Trees[i].Progress)); j.Job.State != nil {
			b = append(append(b, `,"saved_state":`...), j.Job.State...)
		}
		why, _ := json.Marshal(append([]string{}, j.Why...)) // Strings always encode.
		b = append(append(b, `,"why":`...), why...)
		b = append(appendTranscript(b, s.Transcripts[i]), '}')
	}
	b = append(strconv.AppendBool(append(b, `],"more":`...), s.More), `,"kept":`...)
	if s.Kept == nil {
		b = append(b, "null"...)
	} else {
		b = AppendRecord(b, s.Kept, s.KeptTranscript)
	}
	history, _ := json.Marshal(append([]events.Event{}, s.Events...)) // Recent gives only well-formed ones
	return append(append(append(b, `,"events":`...), history...), '}')
}

// AppendStories appends {"queues"}, which has a story for each.
func AppendStories(b []byte, stories []Story) []byte {
	return append(appendList(append(b, `{"queues":`...), stories, (*Story).AppendJSON), '}')
}
