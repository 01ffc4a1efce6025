package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/queue"
)

var cronHeading = []string{"NAME", "SCHEDULE", "TIMEZONE", "QUEUE", "NEXT", "LAST TICK", "LAST SUCCESS", "SOURCE"}

type cronListCommand struct {
	*globals
	query admin.CronQuery
	all   bool
}

func newCronList(g *globals) *cobra.Command {
	l := &cronListCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the file's cron entries and the schedules in Redis, with their next and last runs",
		Example: `  jobd cron list --search acme
  jobd cron list --all --json | jq -r '.[].next'`,
		Args: cobra.NoArgs,
		RunE: l.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&l.query.Search, "search", "", "only the entries whose name holds `TEXT`")
	flags.StringVar(&l.query.After, "after", "", "go on from the `CURSOR` that the last page named")
	flags.IntVar(&l.query.Limit, "limit", 0, "only the first `N` entries (default the file's, and 100 from Redis)")
	flags.BoolVar(&l.all, "all", false, "every entry")
	cmd.MarkFlagsMutuallyExclusive("limit", "all")
	return cmd
}

func (l *cronListCommand) run(cmd *cobra.Command, _ []string) error {
	if cmd.Flags().Changed("limit") && l.query.Limit < 1 {
		return usagef("--limit %d selects nothing: give 1 or more, or leave it out", l.query.Limit)
	}
	db, cfg, err := l.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	entries := []admin.CronStatus{}
	for query := l.query; ; {
		if query.Limit = min(l.query.Limit-len(entries), queue.MaxBatch); l.all {
			query.Limit = queue.MaxBatch
		}
		page, err := fleetOf(db, cfg).ListCron(cmd.Context(), query)
		if err != nil {
			return err
		}
		entries, query.After = append(entries, page.Entries...), page.Next
		if page.Next == "" {
			break
		}
		if !l.all && len(entries) >= l.query.Limit {
			defer warnf("there are more: add --after %s for the next ones, or --all", page.Next)
			break
		}
	}
	if l.json {
		return printJSON(entries)
	}
	defer warnOfCron(entries)
	rows := table{slices.Clone(cronHeading)}
	for _, s := range entries {
		rows.add(cronRow(s)...)
	}
	if l.query.Search != "" || l.query.After != "" {
		return printData(rows.or("No cron entries match."))
	}
	return printData(rows.or("There are no cron entries, in the configuration or in Redis."))
}

func cronRow(s admin.CronStatus) []string {
	cell := func(t *time.Time) string {
		if t == nil {
			return ""
		}
		return t.Format(time.RFC3339)
	}
	return []string{s.Name, s.Schedule, s.Timezone, s.Queue, cell(s.Next), cell(s.LastTick), cell(s.LastSuccess), s.Source}
}

// warnOfCron tells of the stored schedules whose jobs will not run.
func warnOfCron(entries []admin.CronStatus) {
	var unserved []string
	for _, s := range entries {
		if s.Error != "" {
			warnf("warning: %s", s.Error)
		} else if s.Source == admin.CronInRedis && !s.Served {
			unserved = append(unserved, s.Queue)
		}
	}
	if slices.Sort(unserved); len(unserved) > 0 {
		warnf("warning: no running instance serves these queues, so their jobs wait: %s", clip(strings.Join(slices.Compact(unserved), ", "), 400))
	}
}
