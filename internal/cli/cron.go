package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/config"
	"jobd/internal/cron"
)

func newCron(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cron list|run",
		Short: "List the recurring jobs, or run one now",
		Example: `  jobd cron list
  jobd cron run nightly-report`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say what to do: `jobd cron list` or `jobd cron run NAME`")
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "Show the file's cron entries, with their next and last runs",
		Example: `  jobd cron list --json | jq -r '.[].next'`,
		Args:    cobra.NoArgs,
		RunE:    g.listCron,
	}, &cobra.Command{
		Use:               "run NAME",
		Short:             "Enqueue a cron entry's job now",
		Example:           `  jobd cron run nightly-report`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: g.completeCron,
		RunE:              g.runCron,
	})
	return cmd
}

func (g *globals) listCron(cmd *cobra.Command, _ []string) error {
	db, cfg, err := g.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	all, err := fleetOf(db, cfg).CronStatuses(cmd.Context())
	if err != nil {
		return err
	}
	if g.json {
		return printJSON(all)
	}
	cell := func(t *time.Time) string {
		if t == nil {
			return ""
		}
		return t.Format(time.RFC3339)
	}
	rows := table{{"NAME", "SCHEDULE", "TIMEZONE", "QUEUE", "NEXT", "LAST TICK", "LAST SUCCESS"}}
	for _, s := range all {
		rows.add(s.Name, s.Schedule, s.Timezone, s.Queue, cell(s.Next), cell(s.LastTick), cell(s.LastSuccess))
	}
	return printData(rows.or("The configuration has no cron entries."))
}

func (g *globals) runCron(cmd *cobra.Command, args []string) error {
	db, cfg, err := g.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	names, e := cronNames(cfg.Cron), fleetOf(db, cfg).CronEntry(args[0])
	switch {
	case len(names) == 0:
		return usagef("the configuration has no cron entries: name the file that has %q with -c", clip(args[0], 80))
	case e == nil:
		return usagef("there is no cron entry %q: choose from %s", clip(args[0], 80), clip(strings.Join(names, ", "), 400))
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
	cfg, err := g.load(cmd, config.Options{SkipHandlers: true})
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return cronNames(cfg.Cron), cobra.ShellCompDirectiveNoFileComp
}

func cronNames(entries []*cron.Entry) []string {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	return names
}
