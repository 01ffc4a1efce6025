package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/plaintext"
	"jobd/internal/queue/inspect"
	"jobd/internal/store"
)

// shownText is how much of a payload, a result or an error is shown without --json.
const shownText = 4096

var errNoJobName = errors.New("give a job's id, ref or digest; `jobd jobs list` shows them")

func newJobsShow(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "show [QUEUE] ID",
		Short: "Tell where a job is, what holds it, and what has happened to it",
		Long:  "Tell where a job is, what holds it, how far it and its children have got, its runs and its log.\nID is a job's id, ref or digest. Without a queue, all are searched.",
		Example: `  jobd jobs show order-17
  jobd jobs show emails order-17 --json | jq '.jobs[0].payload'`,
		Args:              anyQueueJobArgs(),
		ValidArgsFunction: g.completeQueue,
		RunE:              g.showJob,
	}
}

// oneJobArgs accepts a queue and the name of a job.
func oneJobArgs() cobra.PositionalArgs {
	return cobra.MatchAll(queueArgs(1), func(_ *cobra.Command, args []string) error {
		if len(args) < 2 || args[1] == "" {
			return errNoJobName
		}
		return nil
	})
}

// anyQueueJobArgs is oneJobArgs with the queue optional.
func anyQueueJobArgs() cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) > 1:
			return oneJobArgs()(cmd, args)
		case len(args) == 0 || args[0] == "":
			return errNoJobName
		}
		return nil
	}
}

// findJob returns at least one story, from the queue that args name or else from any.
func findJob(ctx context.Context, fleet admin.Fleet, args []string, find finder) (stories []admin.Story, err error) {
	queues, id := args[:len(args)-1], args[len(args)-1]
	if len(queues) == 0 {
		if queues, err = fleet.Queues(ctx); err != nil {
			return nil, err
		}
	}
	var search progress
	stories, err = find(ctx, fleet.Store, queues, id, search.step)
	switch search.clear(); {
	case err != nil || len(stories) > 0:
		return stories, err
	case len(args) > 1:
		return nil, fmt.Errorf("%s has no job, kept outcome or recent event for %q; see `jobd jobs list %[1]s`", args[0], plaintext.Clip(id, 80))
	case slices.Contains(queues, id):
		return nil, usagef("%s is a queue: %w", id, errNoJobName)
	}
	return nil, fmt.Errorf("no queue has a job, a kept outcome or a recent event for %q; with keep, a queue has a record of each job that has ended", plaintext.Clip(id, 80))
}

// finder is admin.Find or admin.Locate.
type finder func(ctx context.Context, db *store.Store, queues []string, id string, progress func()) ([]admin.Story, error)

func (g *globals) showJob(cmd *cobra.Command, args []string) error {
	db, cfg, err := g.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	stories, err := findJob(cmd.Context(), fleetOf(db, cfg), args, admin.Find)
	switch {
	case err != nil:
		return err
	case g.json && len(args) == 1:
		return printData(string(admin.AppendStories(nil, stories)) + "\n")
	case g.json:
		return printData(string(stories[0].AppendJSON(nil)) + "\n")
	}
	var told []string
	for _, story := range stories {
		if err := story.ReadTrees(cmd.Context(), db); err != nil {
			return err
		}
		told = append(told, tell(story, db.Now()))
	}
	return printData(strings.Join(told, "\n"))
}

// sheet is labelled values, one under the other.
type sheet struct{ strings.Builder }

// add shows the start of a value.
func (s *sheet) add(name, value string) {
	s.addWhole(name, plaintext.Clip(strings.TrimRight(value, "\n"), shownText))
}

// addWhole leaves out an empty value, and indents further lines so that none passes for a label.
func (s *sheet) addWhole(name, value string) {
	const width = 10
	if value = printable(value, "\n\t"); value != "" {
		fmt.Fprintf(s, "%-*s%s\n", width, name+":", strings.ReplaceAll(value, "\n", "\n"+strings.Repeat(" ", width)))
	}
}

func dated(t, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.RFC3339) + " (" + relative(t, now) + ")"
}

func tell(story admin.Story, now time.Time) string {
	var parts []string
	for i, j := range story.Jobs {
		parts = append(append(parts, describeJob(story.Queue, j, story.Trees[i], now)), tellTranscript(story.Transcripts[i])...)
	}
	if story.More {
		parts = append(parts, "More jobs have this id; `jobd jobs list` shows them all.\n")
	}
	if ended := story.Ended(); ended != nil {
		parts = append(append(parts, describeEnded(story, now)), tellTranscript(story.KeptTranscript)...)
	} else if len(story.Jobs) == 0 {
		parts = append(parts, "The job is no longer in the queue "+story.Queue+".\n")
	}
	if len(story.Events) == 0 && len(story.KeptTranscript.Runs) > 0 {
		return strings.Join(parts, "\n")
	}
	rows := table{{"TIME", "EVENT", "ATTEMPT", "SECONDS", "SOURCE", "REF", "ERROR"}}
	for _, e := range story.Events {
		rows.add(e.Time().Local().Format(time.RFC3339), eventTitle(e), e.Field("attempt"), e.Field("duration"), e.Source, e.Field("ref"), gist(e.Field("error")))
	}
	return strings.Join(append(parts, rows.or("No recent events.")), "\n")
}

// describeEnded tells of the job that a story has a record of.
func describeEnded(story admin.Story, now time.Time) string {
	var s sheet
	r := story.Kept
	if j, ok := story.KeptJob(); ok {
		j.Job.LastError = "" // The outcome or the runs have it.
		s.WriteString(describeJob(story.Queue, j, &admin.Tree{}, now))
	} else {
		s.add("Queue", story.Queue)
		s.add("Ref", r.Ref)
	}
	if r.PayloadDropped {
		s.add("Payload", "(over 1 MiB, and so not kept)")
	}
	s.add("Finished", dated(r.Finished(), now))
	s.add("Outcome", string(r.Outcome)+" after "+plaintext.Count(r.Attempts, "attempt"))
	s.add("Error", r.Error)
	s.add("Result", string(r.Result))
	return s.String()
}

func describeJob(queue string, item admin.Job, tree *admin.Tree, now time.Time) string {
	var s sheet
	j := item.Job
	s.add("ID", j.ID)
	s.add("Ref", j.Ref)
	if j.Ref == "" {
		s.add("Digest", item.Digest())
	}
	s.add("Queue", queue)
	s.add("State", string(item.State))
	s.add("Signal", j.Signal)
	s.add("Awaits", item.Awaited())
	s.add("Progress", progressLine(tree.Progress, tree.Words()))
	if p := j.Parent; p != nil {
		s.add("Parent", p.Ref+" on "+p.Queue)
	}
	s.add("Why", strings.Join(item.Why, "\n"))
	s.add("Instance", item.Instance)
	s.add("Type", j.Type)
	s.add("Key", j.Key)
	s.add("Priority", priority(j))
	s.add("Lock", j.Lock)
	s.add("Unique", j.Unique)
	s.add("Debounce", j.Debounce)
	s.add("Attempts", strconv.Itoa(j.Attempts))
	s.add("Enqueued", dated(j.EnqueuedAt, now))
	s.add("Started", dated(item.StartedAt(), now))
	if item.WaitKind() != "" {
		s.add("Since", dated(j.Wait.Since, now))
		s.add("Until", dated(item.Due, now))
	} else {
		s.add("Due", dated(item.Due, now))
	}
	s.add("Expires", dated(j.ExpiresAt, now))
	if item.State == inspect.StateDead {
		s.add("Died", dated(j.DeadLetteredAt, now))
	}
	for _, name := range slices.Sorted(maps.Keys(j.Meta)) {
		s.add("Meta", name+"="+j.Meta[name])
	}
	s.add("Error", j.LastError)
	switch {
	case item.Malformed:
		s.add("Raw", cmp.Or(string(item.Raw), "(empty)"))
	case j.Signal != "":
		s.add("Value", string(j.Payload))
	default:
		s.add("Payload", string(j.Payload))
	}
	s.add("Saved", string(j.State))
	s.add("Children", string(j.Children)) // These have yet to start.
	s.addWhole("Children", strings.Join(drawChildren(tree), "\n"))
	return s.String()
}
