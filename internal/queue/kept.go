package queue

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"jobd/internal/job"
	"jobd/internal/transcript"
)

// maxKeptJob is how large a job may be for its record to have its payload.
const maxKeptJob = 1 << 20

var (
	findRecordScript     = loadScript("find_record")
	listRecordsScript    = loadScript("list_records")
	readTranscriptScript = loadScript("read_transcript")
)

// recordName is what the index of records knows a ref or an id by.
func recordName(name string) string {
	return string(binary.BigEndian.AppendUint64(make([]byte, 0, 8), xxhash.Sum64String(name)))
}

// appendKept appends the first two of a kept record's three parts: a line with the outcome, and a line
// with the job. The transcript follows them.
func (r *Report) appendKept(b []byte, now time.Time) []byte {
	record, j := r.record(now), *r.Job
	j.Payload, j.Gathered, j.State, j.Signalled, j.Logged = j.Input(), nil, nil, nil, false
	if len(j.Payload)+len(j.Then)+len(j.Children) > maxKeptJob {
		j.Payload, j.Then, j.Children, record.PayloadDropped = nil, nil, nil, true
	}
	entry := j.Encode()
	b = slices.Grow(b, 512+len(entry)+len(record.Result)+len(record.Error))
	return append(append(append(record.appendJSON(b), '\n'), entry...), '\n')
}

func parseKept(stored []byte) (*Record, error) {
	outcome, rest, _ := bytes.Cut(stored, []byte("\n"))
	entry, rest, _ := bytes.Cut(rest, []byte("\n"))
	r := &Record{Entry: entry, stored: rest}
	return r, r.parse(outcome)
}

// Transcript is the runs and the log that a record has of its own. One from a list has no lines.
func (r *Record) Transcript() transcript.Transcript { return transcript.Parse(r.stored) }

// Size is about how many bytes the record has.
func (r *Record) Size() int { return len(r.Entry) + len(r.Result) + len(r.stored) }

// FindRecord returns the latest record of a job with this id or ref, or nil: one that the queue's keep
// or a cron entry has left, or else the outcome that the job's own keep has.
func (q *Queue) FindRecord(ctx context.Context, name string) (*Record, error) {
	args := map[string]any{"name": recordName(name)}
	if job.IsRef(name) {
		args["ref"] = name
	}
	if cron, _, ok := strings.Cut(name, "@"); ok && job.CheckQueueName(cron) == nil {
		args["cron"], args["start"] = cron, string(job.AppendString([]byte(`{"id":`), name))
	}
	found, err := q.Run(ctx, findRecordScript, args, nil)
	if err != nil {
		return nil, err
	}
	latest, err := q.Kept(ctx, name)
	// consider reports whether a record is the job's.
	consider := func(stored []byte) bool {
		r, damage := parseKept(stored)
		if damage != nil || r.Ref != name && (r.ID != name || r.Outcome == job.Duplicate) {
			return false
		}
		if latest == nil || r.Ref == latest.Ref || r.Finished().After(latest.Finished()) {
			latest = r
		}
		return true
	}
	_ = slices.ContainsFunc(newestFirst(found[0]), consider)
	_ = slices.ContainsFunc(found[1:], consider)
	return latest, err
}

// newestFirst splits a batch into its records.
func newestFirst(batch []byte) (records [][]byte) {
	for record, rest, ok := cutBatch(batch); ok; record, rest, ok = cutBatch(rest) {
		records = append(records, record)
	}
	slices.Reverse(records)
	return records
}

// EachRecord calls visit for the queue's records, newest first, until it returns false. It leaves out any that is damaged.
func (q *Queue) EachRecord(ctx context.Context, visit func(*Record) bool) error {
	for args := (map[string]any{"bytes": batchRecordBytes / 2}); ; args["bytes"] = MaxBatchBytes / 2 {
		var page struct {
			Before int64 `msgpack:"before"`
		}
		batches, err := q.Run(ctx, listRecordsScript, args, &page)
		for _, batch := range batches {
			for _, stored := range newestFirst(batch) {
				// The copy lets a caller keep the record without its batch.
				if r, err := parseKept(bytes.Clone(transcript.WithoutLines(stored))); err == nil && !visit(r) {
					return nil
				}
			}
		}
		if args["before"] = page.Before; err != nil || page.Before == 0 {
			return err
		}
	}
}

// Transcript reads that of a job which has not ended, or is dead, or has a keep of its own. It is empty if there is none.
func (q *Queue) Transcript(ctx context.Context, ref string) (transcript.Transcript, error) {
	if !job.IsRef(ref) {
		return transcript.Transcript{}, nil
	}
	stored, err := q.Run(ctx, readTranscriptScript, map[string]any{"ref": ref}, nil)
	if len(stored) == 0 {
		return transcript.Transcript{}, err
	}
	return transcript.Parse(stored[0]), nil
}

// CronRuns calls visit for a cron entry's last runs, newest first, until it returns false.
// The outcome of one that is to run again is that of its latest attempt.
func (q *Queue) CronRuns(ctx context.Context, name string, visit func(*Record) bool) error {
	refs, err := q.Client().LRange(ctx, q.Companion(CronRunList(name)), 0, -1).Result()
	if err != nil {
		return err
	}
	for _, ref := range refs {
		stored, err := q.Run(ctx, readTranscriptScript, map[string]any{"ref": ref, "record": true}, nil)
		if err != nil {
			return err
		}
		for _, text := range stored {
			if r, err := parseKept(text); err == nil && !visit(r) {
				return nil
			}
		}
	}
	return nil
}
