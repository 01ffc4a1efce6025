package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/events"
	"jobd/internal/fleet"
	"jobd/internal/job"
	"jobd/internal/plaintext"
	"jobd/internal/queue"
	"jobd/internal/store"
)

type enqueueCommand struct {
	*globals
	file        string
	wait        bool
	waitTimeout string
}

func newEnqueue(g *globals) *cobra.Command {
	e := &enqueueCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "enqueue QUEUE [PAYLOAD]",
		Short: "Add a job, or one for each line of a file",
		Long:  "Add a job and print its id. PAYLOAD is any JSON value, and reaches the handler as written.",
		Example: `  jobd enqueue emails '{"to":"ada@example.com"}'
  jobd enqueue emails '"a plain string"' --delay 10m --meta request_id=r1
  jobd enqueue reports '{"month":"2030-01"}' --wait --wait-timeout 5m
  jobd enqueue reports '{"month":"2030-01"}' --then '{"queue":"emails"}'
  jobd enqueue merge --children '[{"queue":"ocr","payload":1},{"queue":"ocr","payload":2}]' --wait
  jobd enqueue thumbnails --file images.jsonl
  seq 1000 | jobd enqueue numbers --file -`,
		Args:              queueArgs(1),
		ValidArgsFunction: g.completeQueue,
		RunE:              e.run,
	}
	flags := cmd.Flags()
	addJobFlags(flags)
	flags.StringVarP(&e.file, "file", "f", "", "read one JSON payload from each line of `FILE` (- is stdin)")
	flags.BoolVar(&e.wait, "wait", false, "wait for the job to end and print its result")
	flags.StringVar(&e.waitTimeout, "wait-timeout", "", "with --wait, stop waiting after this `DURATION`; the job stays")
	return cmd
}

func (e *enqueueCommand) run(cmd *cobra.Command, args []string) error {
	d, err := newDraft(cmd.Flags())
	if err != nil {
		return err
	}
	if e.wait && d.fields.Signal != "" {
		return usagef("--wait is for a job, and a signal has no result: leave it out with --signal")
	}
	var patience time.Duration
	if cmd.Flags().Changed("wait-timeout") {
		if !e.wait {
			return usagef("--wait-timeout needs --wait")
		}
		if patience, err = job.ParseDuration(e.waitTimeout); err != nil {
			return usagef("--wait-timeout: %w", err)
		}
	}
	if !cmd.Flags().Changed("file") {
		return e.one(cmd, args, d, patience)
	}
	switch {
	case len(args) > 1:
		return usagef("give a PAYLOAD or --file, not both")
	case e.wait:
		return usagef("--wait is for one job: leave it out with --file")
	}
	return e.many(cmd, args[0], d)
}

func (e *enqueueCommand) one(cmd *cobra.Command, args []string, d *draft, patience time.Duration) error {
	text := "null"
	if len(args) > 1 {
		text = args[1]
	}
	j, err := d.job([]byte(text))
	switch command := "jobd enqueue " + args[0]; {
	case text == "-":
		return usagef("the payload is %w\nTo read payloads from stdin: %s --file -", err, command)
	case errors.Is(err, admin.ErrNotJSON):
		return usagef("the payload is %w\n%s", err, quotingHint(command, text))
	case err != nil:
		return usagef("the payload is %w", err)
	}
	j.Reply = e.wait

	db, _, err := e.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, q := cmd.Context(), queue.New(db, args[0])
	failed := newFailures(q, j)
	switch err := q.Enqueue(ctx, j); {
	case j.DuplicateOf != "":
		return e.dropped(q, j)
	case errors.Is(err, store.ErrUnreplicated):
		return fmt.Errorf("job %s is in %s and will run, but it is %w", j.Name(), q.Name(), err)
	case err != nil:
		return fmt.Errorf("enqueue on %s: %w", q.Name(), err)
	}
	warnIfFutile(ctx, db, q.Name(), *j)
	switch {
	case e.wait:
		return e.await(ctx, q, j, failed, patience)
	case e.json:
		return printJSON(map[string]string{"queue": q.Name(), "id": j.Name(), "ref": j.Ref})
	}
	return printData(j.Name() + "\n")
}

// dropped reports a duplicate. That is a failure only to a caller who wants its result.
func (e *enqueueCommand) dropped(q *queue.Queue, j *job.Job) error {
	if e.json {
		err := printJSON(map[string]string{
			"queue": q.Name(), "id": j.Name(), "ref": j.Ref, "outcome": string(job.Duplicate), "duplicate_of": j.DuplicateOf,
		})
		if err != nil {
			return err
		}
	}
	if e.wait {
		return fmt.Errorf("job %s was dropped as a duplicate of %s; %s", j.Name(), j.DuplicateOf, shareHint)
	}
	warnf("job %s was dropped as a duplicate of %s", j.Name(), j.DuplicateOf)
	return nil
}

const shareHint = "to share a result, use --cache in place of --unique"

// quotingHint shows how to give a text that is not JSON to a command.
func quotingHint(command, text string) string {
	switch {
	case strings.HasPrefix(text, "{"), strings.HasPrefix(text, "["):
		return "Use double quotes inside and single quotes around: " + command + ` '{"name":"Ada"}'`
	case len(text) > 200:
		text = "some text"
	}
	return "To send text, quote it as a JSON string: " + command + " " + shellWord(string(job.AppendString(nil, text)))
}

// warnIfFutile says why a job like j would not run as things stand.
func warnIfFutile(ctx context.Context, db *store.Store, name string, j job.Job) {
	now := db.Now()
	if j.Anchor(now); j.Expired(now) || j.Expired(j.NotBefore()) {
		warnf("warning: the job expires before it can start; check --expires-at and --expires-in")
	}
	if fleet.NoteSent(ctx, db, name) {
		warnf("warning: no running instance serves queue %q; its jobs wait until a `jobd serve` does", name)
	}
}

// lastFailure describes the job's latest attempt if that has failed, and is empty otherwise.
func lastFailure(ctx context.Context, q *queue.Queue, j *job.Job) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	latest, _ := events.Recent(ctx, q.Store(), q, 1, events.Filter{ID: j.Ref}) // It is only a hint.
	if len(latest) == 0 || latest[0].Type != string(job.Failed) {
		return ""
	}
	return "; its last attempt failed: " + gist(latest[0].Field("error"))
}

// await prints the job's result, or returns how it failed.
func (e *enqueueCommand) await(ctx context.Context, q *queue.Queue, j *job.Job, failed *failures, patience time.Duration) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	if patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, patience, fmt.Errorf("no outcome after %s", job.FormatDuration(patience)))
		defer cancel()
	}
	stopWatching := watch(ctx, q, j.Ref, failed)
	r, err := q.Await(ctx, j.Ref)
	stopWatching()
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return fmt.Errorf("stopped waiting for job %s, which stays enqueued: %w%s", j.Name(), err, lastFailure(ctx, q, j))
	}
	failed.tellRest(ctx, r.Attempts)

	if e.json {
		err = printData(string(r.Encode()) + "\n")
	} else if r.Outcome == job.Succeeded {
		err = printData(resultText(r.Result))
	}
	if r.Cut {
		warnf("warning: the result was too long and has been cut")
	}
	switch r.Outcome {
	case job.Succeeded:
		return err
	case job.Expired:
		return fmt.Errorf("job %s expired before it started", r.ID)
	case job.Duplicate:
		return fmt.Errorf("job %s was dropped as a duplicate; %s", r.ID, shareHint)
	case job.Replaced:
		return fmt.Errorf("job %s was replaced by a later one with its debounce name", r.ID)
	}
	return fmt.Errorf("job %s is %s after %s: %s", r.ID, r.Outcome, plaintext.Count(r.Attempts, "attempt"), r.Error)
}

// resultText is a string result's text, or any other result's JSON, as whole lines.
func resultText(result json.RawMessage) string {
	text := string(result)
	if strings.HasPrefix(text, `"`) {
		_ = json.Unmarshal(result, &text) // cannot fail: it was read as JSON
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}
