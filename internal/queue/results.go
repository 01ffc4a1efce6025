package queue

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"jobd/internal/job"
	"jobd/internal/store/script"
)

// maxMemberError bounds the error that a family keeps of a dead member. The dead list has the rest.
const maxMemberError = 500

// ErrNoFamily means that the record of a job's children does not exist, or no longer does.
var ErrNoFamily = errors.New("the record of the job's children is gone")

var recordsScript = loadScript("records")

// ChildEnd is what has become of a child, with its stages.
type ChildEnd struct {
	// Outcome is empty while the child or one of its stages has not ended. Otherwise it is that
	// of the first of them that has not succeeded, which the other fields then describe.
	Outcome job.Outcome `json:"outcome"`
	Queue   string      `json:"queue"`
	Ref     string      `json:"ref"`
	ID      string      `json:"id,omitempty"`
	Error   string      `json:"error,omitempty"`
	// Result is that of the last stage, or a list where a stage had several jobs.
	Result []byte `json:"-"`
	// OpenStages has the refs of its stages that have not ended.
	OpenStages []string `json:"-"`
}

// AppendJSON appends the child as an element of "results".
func (e *ChildEnd) AppendJSON(b []byte) []byte {
	b = job.AppendString(append(b, `{"outcome":`...), string(e.Outcome))
	if e.Outcome == job.Succeeded {
		b = append(append(b, `,"result":`...), e.Result...)
	} else if e.Error != "" {
		b = job.AppendString(append(b, `,"error":`...), e.Error)
	}
	return append(b, '}')
}

// memberRecord is what a family keeps of a member's end. family.lua describes the three forms.
func (r *Report) memberRecord(stages *memberBatch) string {
	switch {
	case stages != nil:
		return ">" + strings.Join(stages.Refs, ",")
	case r.Outcome == job.Succeeded && r.Result == nil:
		return "=null"
	case r.Outcome == job.Succeeded:
		return "=" + string(r.Result)
	}
	end := ChildEnd{Outcome: r.Outcome, Queue: r.Job.Queue, Ref: r.Job.Ref, ID: r.Job.ID}
	if text := r.Job.LastError; r.Outcome == job.Dead {
		end.Error = strings.ToValidUTF8(text[max(0, len(text)-maxMemberError):], "")
	}
	failure, _ := json.Marshal(end) // It is only text.
	return "!" + script.Text(failure)
}

// EachChildEnd calls visit for the children from one index up to another, until it returns false.
// A result whose stages make it larger than job.MaxResults is cut short there.
func (q *Queue) EachChildEnd(ctx context.Context, family string, from, to int, visit func(*ChildEnd) bool) error {
	return q.eachChildEnd(ctx, family, from, to, nil, visit)
}

// eachChildEnd starts with the records that are known already.
func (q *Queue) eachChildEnd(ctx context.Context, family string, from, to int, records [][]byte, visit func(*ChildEnd) bool) (err error) {
	for from < to {
		if len(records) == 0 {
			if records, err = q.readRecords(ctx, map[string]any{"family": family, "first": from, "count": min(to-from, 2*MaxBatch)}); err != nil {
				return err
			}
		}
		r := resolver{q: q, family: family, records: records}
		for i := range records {
			end, err := r.resolve(ctx, i)
			if err != nil || !visit(&end) {
				return err
			}
		}
		from, records = from+len(records), nil
	}
	return nil
}

func (q *Queue) readRecords(ctx context.Context, args map[string]any) ([][]byte, error) {
	var out struct {
		Exists bool `msgpack:"exists"`
	}
	records, err := q.Run(ctx, recordsScript, args, &out)
	if err == nil && !out.Exists {
		err = ErrNoFamily
	}
	return records, err
}

// resolver follows some members' records to those of their stages, in order. It reads ahead,
// so that a call serves many members, and holds one call's worth of each stage at a time.
type resolver struct {
	q       *Queue
	family  string
	records [][]byte

	// next has the records of the stages that come next, of which `used` have been resolved.
	next *resolver
	used int
}

func stageRefs(record []byte) []string {
	if refs, ok := bytes.CutPrefix(record, []byte(">")); ok {
		return strings.Split(string(refs), ",")
	}
	return nil
}

func (r *resolver) resolve(ctx context.Context, i int) (end ChildEnd, err error) {
	switch record := r.records[i]; {
	case len(record) == 0:
		return end, nil
	case record[0] == '=':
		return ChildEnd{Outcome: job.Succeeded, Result: record[1:]}, nil
	case record[0] == '!':
		err = json.Unmarshal(record[1:], &end)
		return end, err
	}
	refs := stageRefs(r.records[i])
	var results []byte
	var open []string
	end.Outcome = job.Succeeded
	for k, ref := range refs {
		stage, err := r.nextStage(ctx, i, k)
		switch {
		case err != nil:
			return end, err
		case stage.Outcome == "" && stage.OpenStages == nil:
			open = append(open, ref)
		case stage.Outcome == "":
			open = append(open, stage.OpenStages...)
		case stage.Outcome != job.Succeeded && end.Outcome == job.Succeeded:
			end = stage
		case len(refs) == 1:
			return stage, nil
		case len(results) <= job.MaxResults:
			results = append(append(results, ','), stage.Result...)
		}
	}
	if open != nil {
		return ChildEnd{OpenStages: open}, nil
	}
	if end.Outcome == job.Succeeded {
		results = append(results, ']')
		end.Result = results
		end.Result[0] = '[' // in place of the first comma
	}
	return end, nil
}

// nextStage resolves a stage of a record. It is called for every stage in order.
func (r *resolver) nextStage(ctx context.Context, record, stage int) (ChildEnd, error) {
	if r.next == nil || r.used == len(r.next.records) {
		names := stageRefs(r.records[record])[stage:]
		for _, later := range r.records[record+1:] {
			if names = append(names, stageRefs(later)...); len(names) >= MaxBatch {
				break
			}
		}
		records, err := r.q.readRecords(ctx, map[string]any{"family": r.family, "names": names, "count": len(names)})
		if err != nil {
			return ChildEnd{}, err
		}
		r.next, r.used = &resolver{q: r.q, family: r.family, records: records}, 0
	}
	r.used++
	return r.next.resolve(ctx, r.used-1)
}
