package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"jobd/internal/admin"
	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/plaintext"
	"jobd/internal/tracing"
)

// jobFlags each set the job field of the same name, with "_" for "-".
var jobFlags = []struct{ name, usage string }{
	{"id", "your `NAME` for the job (default: its ref)"},
	{"type", "a `LABEL` that the handler dispatches on"},
	{"key", "the tenant, account or document, by `NAME`"},
	{"priority", "start before jobs with a lower `NUMBER`, from -100 to 100 (default 0)"},
	{"run-at", "start no earlier than this `TIME` (RFC 3339 or Unix seconds)"},
	{"delay", "start no earlier than this `DURATION` from now (90s, 1h30m, 7d)"},
	{"expires-at", "drop the job if it has not started by this `TIME`"},
	{"expires-in", "drop the job if it has not started within this `DURATION`"},
	{"max-attempts", "give up after `N` attempts (default: the queue's)"},
	{"timeout", "stop an attempt after this `DURATION` (default: the queue's)"},
	{"keep", "keep the outcome and result for this `DURATION`"},
	{"lock", "hold the lock of this `NAME` while running"},
	{"unique", "drop the job if an unfinished one in the queue has this `VALUE`"},
	{"unique-for", "with --unique, also drop it if such a job was accepted within this `DURATION`"},
	{"debounce", "replace the job with this `NAME` that has not started"},
	{"debounce-max", "with --debounce, start within this `DURATION` of the first job that was replaced"},
	{"cache", "share one run and its result among the jobs with this `VALUE` and key"},
	{"on-child-failure", "the `POLICY` if a child does not succeed: fail (the default) or continue"},
	{"signal", "send the signal of this `NAME` to the jobs with --id, in place of a job; PAYLOAD is its value"},
}

// jsonFlags each set the job field of the same name to a JSON value.
var jsonFlags = []struct{ name, usage, hint string }{
	{"then", "the next stage, as `JSON`: a job or a list of jobs to enqueue on success", `a job or a list of jobs, as in --then '{"queue":"emails"}'`},
	{"children", "a list of jobs, as `JSON`, that have to end before this one runs", `a list of jobs, as in --children '[{"queue":"ocr","payload":1}]'`},
}

// bookkeepingRoom is more than Enqueue adds to an entry: its ref, its times and the payload's name.
const bookkeepingRoom = 256

// draft is a job that lacks only its payload. Both parts go through job.Parse,
// so the daemon accepts whatever enqueue does.
type draft struct {
	fields     job.Job
	maxPayload int
}

func addJobFlags(flags *pflag.FlagSet) {
	for _, f := range jobFlags {
		flags.String(f.name, "", f.usage)
	}
	for _, f := range jsonFlags {
		flags.String(f.name, "", f.usage)
	}
	flags.StringArray("meta", nil, "a `NAME=VALUE` pair for the handler; may be repeated")
}

func newDraft(flags *pflag.FlagSet) (*draft, error) {
	var members [][]byte
	for _, f := range jobFlags {
		if !flags.Changed(f.name) {
			continue
		}
		value := flags.Lookup(f.name).Value.String()
		if !utf8.ValidString(value) {
			return nil, usagef("--%s %q is not UTF-8 text", f.name, value)
		}
		members = append(members, member(strings.ReplaceAll(f.name, "-", "_"), value))
	}
	for _, f := range jsonFlags {
		if !flags.Changed(f.name) {
			continue
		}
		value := []byte(flags.Lookup(f.name).Value.String())
		if !utf8.Valid(value) || !json.Valid(value) {
			return nil, usagef("--%s is not JSON: write %s", f.name, f.hint)
		}
		members = append(members, fmt.Appendf(nil, "%q:%s", f.name, value))
	}
	var pairs [][]byte
	for _, pair := range flags.Lookup("meta").Value.(pflag.SliceValue).GetSlice() {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" || !utf8.ValidString(pair) {
			return nil, usagef("--meta %q is not a pair: write NAME=VALUE, in UTF-8", plaintext.Clip(pair, 60))
		}
		pairs = append(pairs, member(name, value))
	}
	for _, need := range [][2]string{{"unique-for", "unique"}, {"debounce-max", "debounce"}} {
		if d, _ := job.ParseDuration(flags.Lookup(need[0]).Value.String()); d > 0 && flags.Lookup(need[1]).Value.String() == "" {
			return nil, usagef("--%s needs --%s, which says which jobs belong together", need[0], need[1])
		}
	}
	j, err := job.Parse(object(append(members, append([]byte(`"meta":`), object(pairs)...))))
	if err != nil {
		return nil, usageError{asFlagError(err)}
	}
	j.SetProducer(tracing.Producer(os.Getenv(handler.TraceParentVariable), os.Getenv(handler.TraceStateVariable)))
	return &draft{fields: *j, maxPayload: job.MaxSize - len(j.Encode()) - bookkeepingRoom}, nil
}

func member(name, value string) []byte {
	return job.AppendString(append(job.AppendString(nil, name), ':'), value)
}

func object(members [][]byte) []byte {
	return slices.Concat([]byte("{"), bytes.Join(members, []byte(",")), []byte("}"))
}

// asFlagError words a field's error for the flag that set the field.
func asFlagError(err error) error {
	var field string
	if _, scanErr := fmt.Sscanf(err.Error(), "field %q", &field); scanErr != nil || errors.Unwrap(err) == nil {
		return err
	}
	return flagError(field, errors.Unwrap(err))
}

// asFlags rewords the advice for a value that belongs in another field.
var asFlags = strings.NewReplacer(`use "run_at"`, "use --run-at", `use "delay"`, "use --delay",
	`use "expires_at"`, "use --expires-at", `use "expires_in"`, "use --expires-in")

func flagError(field string, err error) error {
	if field != "then" && field != "children" { // These hold jobs, which have fields.
		err = errors.New(asFlags.Replace(err.Error()))
	}
	return fmt.Errorf("--%s: %w", strings.ReplaceAll(field, "_", "-"), err)
}

// job returns a new job with a copy of payload.
func (d *draft) job(payload []byte) (*job.Job, error) {
	if len(payload) > d.maxPayload {
		return nil, errTooLarge
	}
	if d.fields.Signal != "" && len(payload) > job.MaxValue {
		return nil, admin.ErrLargeValue
	}
	j := d.fields
	var err error
	if j.Payload, err = admin.ParsePayload(payload); err != nil {
		return nil, err
	}
	return &j, nil
}

var errTooLarge = fmt.Errorf("too long for a job, which is at most %d MiB: store the data elsewhere and pass its address", job.MaxSize>>20)
