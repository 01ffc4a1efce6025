package cli

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/plaintext"
)

func newCronRuns(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "runs NAME",
		Short: "List a cron entry's last runs, newest first",
		Long:  "List a cron entry's last runs, newest first, each with its last line of output.\n`jobd jobs logs REF` prints all of a run's output, and --json has it for every run.",
		Example: `  jobd cron runs nightly-report
  jobd cron runs nightly-report --json | jq -r '.[0].log[].text'`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: g.completeCron,
		RunE:              g.listCronRuns,
	}
}

func (g *globals) listCronRuns(cmd *cobra.Command, args []string) error {
	db, cfg, err := g.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	runs, err := fleetOf(db, cfg).CronRuns(cmd.Context(), args[0])
	if err != nil {
		return explainNoCron(err, cfg)
	}
	if g.json {
		return printData(string(admin.AppendCronRuns(nil, runs)) + "\n")
	}
	rows := table{{"FINISHED", "OUTCOME", "ATTEMPTS", "TOOK", "REF", "OUTPUT", "ERROR"}}
	for _, r := range runs {
		t, output := r.Transcript(), ""
		if len(t.Lines) > 0 {
			output = plaintext.Clip(t.Lines[len(t.Lines)-1].Text, 60)
		}
		rows.add(r.Finished().Local().Format(time.RFC3339), string(r.Outcome), strconv.Itoa(r.Attempts), took(t.LastRun()), r.Ref, output, gist(r.Error))
	}
	rows = rows.withoutEmpty("OUTPUT").withoutEmpty("ERROR")
	return printData(rows.or("No run of " + args[0] + " is kept."))
}
