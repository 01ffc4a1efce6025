package admin

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/transcript"
)

// ErrNoLog means that no job has the name, and that no record of one is kept.
var ErrNoLog = errors.New("no job or record has that name")

// Log is one job's transcript as it stands.
type Log struct {
	transcript.Transcript
	// Name finds the same job again. It is its ref, once it has one.
	Name string
	// Ended says that the job will log no more, unless it is dead and is retried.
	Ended bool
}

// ReadLog reads the log of a job. Of several with one id it takes one that is running, or else one that has
// a log, or else the latest that has ended.
func ReadLog(ctx context.Context, q *queue.Queue, id string, progress func()) (Log, error) {
	var s Story
	err := insist(func(repeated bool) (bool, error) {
		return s.locate(ctx, q, id, Filter{Progress: progress, repeated: repeated})
	})
	if err != nil {
		return Log{}, err
	}
	return s.Log(ctx, q, id)
}

// Log is ReadLog for the name that the story was found by.
func (s Story) Log(ctx context.Context, q *queue.Queue, id string) (_ Log, err error) {
	chosen := slices.IndexFunc(s.Jobs, func(j Job) bool { return j.State == inspect.StateProcessing })
	if chosen < 0 {
		chosen = max(0, slices.IndexFunc(s.Jobs, func(j Job) bool { return j.Job.Logged }))
	}
	log := Log{Name: id, Ended: true}
	switch {
	case len(s.Jobs) > 0 && !diedBefore(s.Jobs[chosen], s.Kept):
		j := s.Jobs[chosen]
		if log.Ended = j.State == inspect.StateDead; j.Job.Ref != "" {
			log.Name = j.Job.Ref
			log.Transcript, err = q.Transcript(ctx, log.Name)
		}
	case s.Kept != nil:
		log.Name = s.Kept.Ref
		log.Transcript, err = transcriptOf(ctx, q, s.Kept)
	default: // A transcript outlasts its job by a few seconds, for whoever follows it.
		if log.Transcript, err = q.Transcript(ctx, id); err == nil && len(log.Runs) == 0 {
			err = ErrNoLog
		}
	}
	return log, err
}

func diedBefore(j Job, r *queue.Record) bool {
	return j.State == inspect.StateDead && r != nil && r.Ref != j.Job.Ref && j.Job.DeadLetteredAt.Before(r.Finished())
}

// AppendJSON appends {"ref","ended","next","runs","earlier_runs","log","earlier_lines"}, without the first so many lines.
func (l Log) AppendJSON(b []byte, after int) []byte {
	b = strconv.AppendBool(append(job.AppendString(append(b, `{"ref":`...), l.Name), `,"ended":`...), l.Ended)
	b = strconv.AppendInt(append(b, `,"next":`...), int64(l.TotalLines()), 10)
	return append(appendTranscript(b, l.After(after)), '}')
}

// AppendRecord appends how a job ended, with the job if that was kept, its runs and its log.
func AppendRecord(b []byte, r *queue.Record, t transcript.Transcript) []byte {
	b = append(reopen(append(b, r.Encode()...)), `,"job":`...)
	if j, ok := (Story{Kept: r}).KeptJob(); ok {
		b = AppendJSON(b, j, Progress{})
	} else {
		b = append(b, "null"...)
	}
	return append(appendTranscript(b, t), '}')
}

// appendTranscript appends the members of an object that has some already.
func appendTranscript(b []byte, t transcript.Transcript) []byte {
	b = appendList(append(b, `,"runs":`...), t.Runs, (*transcript.Run).AppendJSON)
	b = strconv.AppendInt(append(b, `,"earlier_runs":`...), int64(t.EarlierRuns), 10)
	b = appendList(append(b, `,"log":`...), t.Lines, (*transcript.Line).AppendJSON)
	return strconv.AppendInt(append(b, `,"earlier_lines":`...), int64(t.EarlierLines), 10)
}

func appendList[T any](b []byte, items []T, appendItem func(*T, []byte) []byte) []byte {
	b = append(b, '[')
	for i := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendItem(&items[i], b)
	}
	return append(b, ']')
}

// reopen takes the closing brace off an object, so that more members can follow.
func reopen(object []byte) []byte { return object[:len(object)-1] }
