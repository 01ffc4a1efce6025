package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/config"
	"jobd/internal/cron"
	"jobd/internal/plaintext"
)

func newCron(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cron list|show|runs|run|set|delete",
		Short: "List the recurring jobs, run one now, or set and delete schedules",
		Example: `  jobd cron list
  jobd cron run nightly-report
  jobd cron set digest-acme --schedule "0 9 * * mon" --queue emails`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say what to do: `jobd cron list`, or show, runs, run, set or delete with a name")
		},
	}
	cmd.AddCommand(newCronList(g), &cobra.Command{
		Use:               "show NAME",
		Short:             "Show one cron entry, with its job",
		Example:           `  jobd cron show digest-acme`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: g.completeCron,
		RunE:              g.showCron,
	}, &cobra.Command{
		Use:               "run NAME",
		Short:             "Enqueue a cron entry's job now",
		Example:           `  jobd cron run nightly-report`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: g.completeCron,
		RunE:              g.runCron,
	}, newCronRuns(g), newCronSet(g), newCronDelete(g))
	return cmd
}

// explainNoCron says where else to look for an entry that was not found.
func explainNoCron(err error, cfg *config.Config) error {
	switch {
	case !errors.Is(err, admin.ErrNoCron):
		return err
	case len(cfg.Cron) == 0:
		return usagef("%w: `jobd cron list` shows the schedules in Redis; if it is in a file, name that with -c", err)
	}
	return usagef("%w: choose from %s, or from the schedules in Redis that `jobd cron list` shows", err, plaintext.Clip(strings.Join(cron.Names(cfg.Cron), ", "), 400))
}

func (g *globals) showCron(cmd *cobra.Command, args []string) error {
	db, cfg, err := g.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	s, err := fleetOf(db, cfg).ShowCron(cmd.Context(), args[0])
	if err != nil {
		return explainNoCron(err, cfg)
	}
	if g.json {
		return printData(string(s.Encode()) + "\n")
	}
	var rows table
	for i, cell := range cronRow(s) {
		rows.add(strings.ToLower(cronHeading[i]), cell)
	}
	rows.add("overlap", s.Overlap)
	rows.add("job", string(s.Job))
	var warnings cronWarnings
	warnings.note(s)
	defer warnings.print()
	return printData(rows.or(""))
}

func (g *globals) runCron(cmd *cobra.Command, args []string) error {
	db, cfg, err := g.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	e, err := fleetOf(db, cfg).CronEntry(cmd.Context(), args[0])
	if err != nil {
		return explainNoCron(err, cfg)
	}
	j, err := admin.RunCron(cmd.Context(), db, e)
	if err != nil {
		return err
	}
	warnIfFutile(cmd.Context(), db, e.Queue, *j)
	if g.json {
		return printJSON(map[string]string{"queue": e.Queue, "id": j.Name(), "ref": j.Ref})
	}
	return printData(j.Name() + "\n")
}

func (g *globals) completeCron(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	cfg, err := g.loadForOperator(cmd)
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return cron.Names(cfg.Cron), cobra.ShellCompDirectiveNoFileComp
}
