package queue

import (
	"context"
	"fmt"
	"time"

	"jobd/internal/job"
	"jobd/internal/store/script"
	"jobd/internal/transcript"
)

const (
	// LogPause gathers a running job's lines into one write, and spares a short job that succeeds any.
	LogPause = 500 * time.Millisecond
	// followGrace is how long a transcript outlasts a job that leaves no record, so that whoever follows its log gets the end.
	followGrace = 10 * time.Second
	// ShortOfMemory is the share of Redis's memory above which records and transcripts give way.
	ShortOfMemory = 0.7
	// MaxAbsorbed is how many transcripts one call may copy into records. Only Redis knows their sizes.
	MaxAbsorbed = 32
)

// Keeping is what a queue remembers of its jobs.
type Keeping struct {
	// For is how long a finished job's record lasts. Zero keeps none.
	For time.Duration
	// Bytes caps the queue's records and transcripts together.
	Bytes int64
	// Runs is how many of each cron entry's last runs are kept.
	Runs int
}

// DefaultKeeping is that of a queue with no settings for it.
var DefaultKeeping = Keeping{Bytes: 256 << 20, Runs: 20}

// Records reports whether a job's end would leave a record.
func (k Keeping) Records(j *job.Job) bool { return k.For > 0 || j.Cron != "" && k.Runs > 0 }

// ShareKeeping stores the queue's settings for operators' commands, which may end jobs without having its file.
func (q *Queue) ShareKeeping(ctx context.Context, k Keeping) error {
	return q.Force(ctx, "state", "HSET", "keeping", fmt.Sprint(k.For.Milliseconds(), k.Bytes, k.Runs))
}

// Keeping reads what the instance that last started or reloaded has shared.
func (q *Queue) Keeping(ctx context.Context) (Keeping, error) {
	key := q.Companion("state")
	fields, err := q.Client().HMGet(ctx, key, "keeping").Result()
	if err != nil {
		return Keeping{}, fmt.Errorf("read %s: %w", key, err)
	}
	var k Keeping
	text, _ := fields[0].(string)
	if n, _ := fmt.Sscan(text, &k.For, &k.Bytes, &k.Runs); n < 3 {
		return DefaultKeeping, nil
	}
	k.For *= time.Millisecond
	return k, nil
}

// KeepingArgs is the argument `keeping` of a script that has effects which keep something.
type KeepingArgs struct {
	For    int64 `msgpack:"for_ms,omitempty"`
	Bytes  int64 `msgpack:"bytes"`
	MaxLog int   `msgpack:"max_log"`
	// ShortOfMemory is set if the call is to look at Redis's memory.
	ShortOfMemory float64 `msgpack:"short_of_memory,omitempty"`
}

func (k Keeping) args(checkMemory bool) *KeepingArgs {
	args := &KeepingArgs{For: k.For.Milliseconds(), Bytes: k.Bytes, MaxLog: transcript.MaxLog}
	if checkMemory {
		args.ShortOfMemory = ShortOfMemory
	}
	return args
}

// keepingEffect is one that keeping.lua defines.
type keepingEffect interface {
	Effect
	// keptBytes is about how much it adds to Redis.
	keptBytes() int
}

type (
	writeTranscript struct {
		Ref string `msgpack:"ref"`
		Run string `msgpack:"run,omitempty"`
		// The rest is for a part of the log, as in a transcript.Part.
		Text     string `msgpack:"text,omitempty"`
		Ticket   string `msgpack:"ticket,omitempty"`
		Through  int    `msgpack:"through,omitempty"`
		AfterGap bool   `msgpack:"after_gap,omitempty"`
	}
	keepCronRun struct {
		Cron   string `msgpack:"cron"`
		Ref    string `msgpack:"ref"`
		Record string `msgpack:"record"`
		Keep   int    `msgpack:"keep"`
	}
	// keepRecords is a batch of records, each of them framed.
	keepRecords struct {
		Records   script.Long `msgpack:"records"`
		Names     string      `msgpack:"names"`
		Count     int         `msgpack:"count"`
		Successes int         `msgpack:"successes"`
		// TranscriptOf is set for one record without a frame, whose transcript is in Redis and has to be appended there.
		TranscriptOf string `msgpack:"transcript_of,omitempty"`
	}
	endTranscript struct {
		Ref   string `msgpack:"ref"`
		Lasts int64  `msgpack:"lasts,omitempty"`
	}
)

func (writeTranscript) kind() string { return "write_transcript" }
func (keepCronRun) kind() string     { return "keep_cron_run" }
func (keepRecords) kind() string     { return "keep_records" }
func (endTranscript) kind() string   { return "end_transcript" }

// keptOverhead is about what Redis needs for one of these effects beside its bytes.
const keptOverhead = 256

func (e writeTranscript) keptBytes() int { return keptOverhead + len(e.Run) + len(e.Text) }
func (e keepCronRun) keptBytes() int     { return keptOverhead + len(e.Record) }
func (endTranscript) keptBytes() int     { return 1 }

func (e keepRecords) keptBytes() int {
	if e.TranscriptOf != "" {
		return maxSettleBytes/MaxAbsorbed + len(e.Records)
	}
	return keptOverhead + len(e.Records)
}

// WriteLog is the effect that adds lines to the log of a running job. It is safe to repeat.
func WriteLog(ref, ticket string, p transcript.Part) Effect { return logWrite(ref, ticket, p) }

func logWrite(ref, ticket string, p transcript.Part) writeTranscript {
	return writeTranscript{Ref: ref, Ticket: ticket, Text: script.Text(p.Text), Through: p.Through, AfterGap: p.AfterGap}
}

// RunReport is a run that has ended, for its job's transcript.
type RunReport struct {
	transcript.Run
	Ticket string
	// Log has the lines that no write has had yet.
	Log transcript.Part
	// First says that nothing has been written to the job's transcript so far.
	First bool
}

// keepEffects is what is remembered of a report. A job that ends in its first run goes straight into its record.
func (r *Report) keepEffects(k Keeping, now time.Time) (effects []Effect) {
	j, run := r.Job, r.Run
	if j == nil || run == nil && !j.Logged && !k.Records(j) && j.Cron == "" || j.Signal != "" {
		return nil
	}
	if j.Ref == "" { // It ends as it was pushed, and a record needs a ref.
		named := *j
		named.Ref, j, r = job.NewRef(), &named, &Report{Job: &named, Outcome: r.Outcome}
	}
	gone := r.Outcome.Ends() && r.Outcome != job.Dead
	ofCron := j.Cron != "" && r.Outcome != "" && r.Outcome != job.Duplicate && !r.Purged
	inCron, recorded := ofCron && k.Runs > 0, k.For > 0 && r.Outcome.Ends() && !r.Purged
	stored := j.Logged && (run == nil || !run.First)
	// A log stays for a job's own keep, and for whoever may be following it.
	wanted := run != nil && run.Log.Through > 0 && (j.Keep > 0 || !recorded && run.Took >= LogPause)

	if run != nil && (!gone || inCron || stored || wanted) {
		write := logWrite(j.Ref, run.Ticket, run.Log)
		write.Run = script.Text(run.AppendStored(nil))
		effects, stored = append(effects, write), true
	}
	if ofCron && !inCron {
		effects = append(effects, keepCronRun{Cron: j.Cron}) // The entry may have runs from before keep_runs was 0.
	}
	if inCron || recorded {
		record := r.appendKept(nil, now)
		if inCron {
			effects, stored = append(effects, keepCronRun{j.Cron, j.Ref, script.Text(record), k.Runs}), true
		}
		if recorded {
			effects = append(effects, r.keepRecord(record, stored))
		}
	}
	if gone && stored {
		lasts := j.Keep
		if run != nil && !recorded && !inCron {
			lasts = max(lasts, followGrace)
		}
		effects = append(effects, endTranscript{j.Ref, lasts.Milliseconds()})
	}
	return effects
}

func (r *Report) keepRecord(record []byte, hasTranscript bool) keepRecords {
	j := r.Job
	kept := keepRecords{Names: recordName(j.Ref), Count: 1}
	if r.Outcome == job.Succeeded {
		kept.Successes = 1
	}
	// A duplicate often has the id of the job that it duplicates, whose record is the one to find.
	if j.ID != "" && r.Outcome != job.Duplicate {
		kept.Names += recordName(j.ID)
	}
	switch {
	case hasTranscript:
		kept.Records, kept.TranscriptOf = script.Long(script.Text(record)), j.Ref
		return kept
	case r.Run == nil:
		record = transcript.AppendOnly(record, nil, transcript.Part{})
	default:
		record = transcript.AppendOnly(record, &r.Run.Run, r.Run.Log)
	}
	kept.Records = script.Long(script.Text(appendFramed(make([]byte, 0, 12+len(record)), "", record)))
	return kept
}

// DropTranscript is what follows for a dead job that is deleted.
func DropTranscript(j *job.Job) []Effect {
	if !j.Logged {
		return nil
	}
	return []Effect{endTranscript{Ref: j.Ref}}
}

var trimScript = loadScript("trim")

// Trimmed is what a queue still keeps after Trim.
type Trimmed struct {
	// More says that Trim has stopped early.
	More bool `msgpack:"more"`
	// Large says that enough is kept to give way if Redis gets short of memory.
	Large bool `msgpack:"large"`
	// Next is how many milliseconds are left until something ends. It is zero if nothing will.
	Next int64 `msgpack:"next_ms"`
}

// Trim drops some of the records and transcripts whose time is over, or for which there is no room.
// A call that keeps something does that too, so this is for a queue that has gone quiet.
func (q *Queue) Trim(ctx context.Context, k Keeping) (t Trimmed, err error) {
	_, err = q.Run(ctx, trimScript, map[string]any{"keeping": k.args(true)}, &t)
	return t, err
}

// ForgetCronRuns drops the last runs of an entry that has left the queue.
func (q *Queue) ForgetCronRuns(ctx context.Context, name string) error {
	_, err := q.Run(ctx, trimScript, map[string]any{"forget_cron": name}, nil)
	return err
}
