package queue

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
	"jobd/internal/store/script"
)

// replyTTL is how long an outcome waits for the caller that asked for it.
const replyTTL = 10 * time.Minute

// Record is how a job ended.
type Record struct {
	ID         string          `json:"id"`
	Ref        string          `json:"ref"`
	Outcome    job.Outcome     `json:"outcome"`
	Attempts   int             `json:"attempts"`
	FinishedAt json.Number     `json:"finished_at"`
	Error      string          `json:"error,omitempty"`
	Cut        bool            `json:"cut,omitempty"`
	Result     json.RawMessage `json:"result,omitempty"`
	// PayloadDropped says that the job was too large for Entry to have its payload.
	PayloadDropped bool `json:"payload_dropped,omitempty"`

	// Entry is the job as it ended. Only the records of a queue's keep and of a cron entry have it, and a transcript.
	Entry  []byte `json:"-"`
	stored []byte
}

// Finished is FinishedAt as a time.
func (r *Record) Finished() time.Time {
	at, _ := job.ParseTime(string(r.FinishedAt))
	return at
}

// Encode returns the record as JSON, with the result's bytes untouched.
func (r *Record) Encode() []byte { return r.appendJSON(nil) }

func (r *Record) appendJSON(b []byte) []byte {
	b = job.AppendString(append(b, `{"id":`...), r.ID)
	b = job.AppendString(append(b, `,"ref":`...), r.Ref)
	b = job.AppendString(append(b, `,"outcome":`...), string(r.Outcome))
	b = strconv.AppendInt(append(b, `,"attempts":`...), int64(r.Attempts), 10)
	b = append(append(b, `,"finished_at":`...), r.FinishedAt...)
	if r.Error != "" {
		b = job.AppendString(append(b, `,"error":`...), r.Error)
	}
	if r.Cut {
		b = append(b, `,"cut":true`...)
	}
	if r.PayloadDropped {
		b = append(b, `,"payload_dropped":true`...)
	}
	if r.Result != nil {
		b = append(append(b, `,"result":`...), r.Result...)
	}
	return append(b, '}')
}

// parse undoes Encode. The result is the last member, and is not parsed, so no result can make a record unreadable.
func (r *Record) parse(text []byte) error {
	before, result, found := bytes.Cut(text, []byte(`,"result":`))
	if found {
		text, r.Result = append(slices.Clip(before), '}'), bytes.TrimSuffix(result, []byte("}"))
	}
	return json.Unmarshal(text, r)
}

func (r *Report) record(now time.Time) Record {
	j := r.Job
	record := Record{
		ID: j.Name(), Ref: j.Ref, Outcome: r.Outcome, Attempts: j.Attempts,
		FinishedAt: json.Number(job.AppendTime(nil, now)), Result: r.Result, Cut: r.Cut,
	}
	if r.Outcome == job.Dead || r.Outcome == job.Failed || r.Outcome == job.Recovered {
		record.Error = j.LastError
	}
	return record
}

// records lists what is stored about a job's end.
func (r *Report) records(now time.Time) (records []storeRecord) {
	j := r.Job
	if j.Cron != "" && r.Outcome == job.Succeeded {
		records = append(records, cronNote(CronSuccess(j.Cron), j, now, ""))
	}
	// A duplicate often has the id of the job that it duplicates, whose outcome is the one to keep.
	keep := j.Keep > 0 && r.Outcome != job.Duplicate
	if !keep && !j.Reply {
		return records
	}
	record := r.record(now)
	value := script.Long(script.Text(record.Encode()))
	if keep {
		records = append(records, storeRecord{Name: "result:" + record.ID, Value: value, TTL: max(1, j.Keep.Milliseconds())})
	}
	if j.Reply {
		records = append(records, storeRecord{Name: "reply:" + j.Ref, Value: value, TTL: replyTTL.Milliseconds(), Awaited: true})
	}
	return records
}

// Kept returns the latest outcome kept under an id, or nil.
func (q *Queue) Kept(ctx context.Context, id string) (*Record, error) {
	return q.record(ctx, q.Companion("result:"+id))
}

func (q *Queue) record(ctx context.Context, key string) (*Record, error) {
	value, err := q.Client().Get(ctx, key).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var r Record
	if err := r.parse(value); err != nil {
		return nil, fmt.Errorf("read %s: %w", key, err)
	}
	return &r, nil
}
