package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/plaintext"
	"jobd/internal/queue"
	"jobd/internal/sleep"
	"jobd/internal/transcript"
)

// followPause is the least time between two looks at a log that is followed.
const followPause = 250 * time.Millisecond

type logsCommand struct {
	*globals
	follow, timestamps bool
}

func newJobsLogs(g *globals) *cobra.Command {
	l := &logsCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "logs [QUEUE] ID",
		Short: "Print what a job has logged and printed, by attempt",
		Long:  "Print the last 64 KiB of what a job has logged and printed, by attempt. ID is a job's id or ref.\n--json prints an object for each line.",
		Example: `  jobd jobs logs emails order-17
  jobd jobs logs order-17 --follow`,
		Args:              anyQueueJobArgs(),
		ValidArgsFunction: g.completeQueue,
		RunE:              l.run,
	}
	cmd.Flags().BoolVarP(&l.follow, "follow", "f", false, "go on printing until the job has ended")
	cmd.Flags().BoolVarP(&l.timestamps, "timestamps", "t", false, "begin each line with its time and its stream")
	return cmd
}

func (l *logsCommand) run(cmd *cobra.Command, args []string) error {
	db, cfg, err := l.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	q, log, err := findLog(cmd.Context(), fleetOf(db, cfg), args)
	if errors.Is(err, admin.ErrNoLog) {
		return fmt.Errorf("%s has no job %q, and no record of one; with keep on the queue, a log outlasts its job", q.Name(), plaintext.Clip(args[len(args)-1], 80))
	} else if err != nil {
		return err
	}
	return l.print(cmd.Context(), q, log)
}

// findLog reads the log that the arguments name: a job, after its queue if that is given.
func findLog(ctx context.Context, fleet admin.Fleet, args []string) (q *queue.Queue, log admin.Log, err error) {
	if len(args) > 1 {
		var search progress
		defer search.clear()
		q = queue.New(fleet.Store, args[0])
		log, err = admin.ReadLog(ctx, q, args[1], search.step)
		return q, log, err
	}
	stories, err := findJob(ctx, fleet, args, admin.Locate)
	if err != nil {
		return nil, log, err
	}
	if len(stories) > 1 {
		return nil, log, usagef("%s and %s both know %q: put the queue before it", stories[0].Queue, stories[1].Queue, plaintext.Clip(args[0], 80))
	}
	q = queue.New(fleet.Store, stories[0].Queue)
	log, err = stories[0].Log(ctx, q, args[0])
	return q, log, err
}

func (l *logsCommand) print(ctx context.Context, q *queue.Queue, log admin.Log) error {
	printer, seen := logPrinter{timestamps: l.timestamps}, 0
	for pause := followPause; ; {
		if log.TotalLines() < seen { // The transcript has given way to newer ones, and has begun again.
			seen = 0
		}
		if err := l.printLines(&printer, log.After(seen)); err != nil {
			return err
		}
		if seen = log.TotalLines(); log.Ended || !l.follow {
			break
		}
		sleep.For(ctx, pause)
		began := time.Now()
		next, err := admin.ReadLog(ctx, q, log.Name, nil)
		if errors.Is(err, admin.ErrNoLog) {
			warnf("the job has ended, and the queue keeps no record of it")
			return nil
		} else if err != nil {
			return err
		}
		// Finding a job that waits takes a scan, which should not keep Redis busy.
		log, pause = next, max(followPause, 10*time.Since(began))
	}
	if seen == 0 {
		warnf("the job has no log: it has printed nothing, or its log has given way to newer ones")
	}
	return nil
}

func (l *logsCommand) printLines(printer *logPrinter, t transcript.Transcript) error {
	if !l.json {
		return printData(printer.text(t))
	}
	if t.EarlierLines > 0 {
		warnf("%s", notKept(t.EarlierLines, "line"))
	}
	var lines []byte
	for _, line := range t.Lines {
		lines = append(line.AppendJSON(lines), '\n')
	}
	return printData(string(lines))
}

// logPrinter writes a log's lines under a heading for each run.
type logPrinter struct {
	timestamps bool
	// indent goes before each line of the job's, so that none passes for a heading.
	indent string
	run    time.Time
}

func (p *logPrinter) text(t transcript.Transcript) string {
	var b strings.Builder
	if t.EarlierLines > 0 {
		fmt.Fprintf(&b, "--- %s ---\n", notKept(t.EarlierLines, "line"))
	}
	for _, line := range t.Lines {
		if !line.Started.Equal(p.run) {
			p.run = line.Started
			fmt.Fprintf(&b, "--- attempt %d, started %s ---\n", line.Attempt, line.Started.Local().Format(time.RFC3339))
		}
		if b.WriteString(p.indent); p.timestamps {
			fmt.Fprintf(&b, "%s %-6s ", line.At.Local().Format(time.RFC3339), line.Stream)
		}
		b.WriteString(printable(line.Text, "\t") + "\n")
	}
	return b.String()
}

func notKept(n int, noun string) string {
	if n == 1 {
		return "1 earlier " + noun + " is not kept"
	}
	return plaintext.Count(n, "earlier "+noun) + " are not kept"
}

// tellTranscript gives the parts of a job's story that are about its runs.
func tellTranscript(t transcript.Transcript) (parts []string) {
	if len(t.Runs) > 0 {
		rows := table{{"STARTED", "ATTEMPT", "TOOK", "OUTCOME", "INSTANCE", "ERROR"}}
		for _, r := range t.Runs {
			rows.add(r.Started.Local().Format(time.RFC3339), fmt.Sprint(r.Attempt), took(r), string(r.Outcome), r.Instance, gist(r.Error))
		}
		rows = rows.withoutEmpty("ERROR")
		if parts = append(parts, rows.or("")); t.EarlierRuns > 0 {
			parts[0] += notKept(t.EarlierRuns, "run") + ".\n"
		}
	}
	if t.TotalLines() > 0 {
		parts = append(parts, (&logPrinter{indent: "  "}).text(t))
	}
	return parts
}

// took is empty for a run whose instance was lost.
func took(r transcript.Run) string {
	switch {
	case r.Took == 0:
		return ""
	case r.Took < time.Minute:
		return max(r.Took.Round(time.Millisecond), time.Millisecond).String()
	}
	return age(r.Took)
}
