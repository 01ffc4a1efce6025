package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
)

func newDead(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dead list|retry|purge",
		Short: "List, retry and delete the jobs that failed for good",
		Example: `  jobd dead list emails --group
  jobd dead retry emails --all`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say what to do: `jobd dead list QUEUE`, `jobd dead retry QUEUE` or `jobd dead purge QUEUE`")
		},
	}
	cmd.AddCommand(newDeadList(g), newDeadRetry(g), newDeadPurge(g))
	return cmd
}

func newDeadList(g *globals) *cobra.Command {
	s, grouped := &selection{globals: g, states: admin.Dead}, false
	cmd := &cobra.Command{
		Use:   "list QUEUE [ID...]",
		Short: "List dead jobs, newest first",
		Long:  "List dead jobs, newest first. An ID is a job's id, ref or digest. --json gives whole errors and payloads.",
		Example: `  jobd dead list emails --group
  jobd dead list emails --since 2h --error timeout
  jobd dead list emails order-17 --json`,
	}
	cmd.Flags().BoolVar(&grouped, "group", false, "count the jobs by their error")
	return s.listing(cmd, func(ctx context.Context, q *queue.Queue) error {
		if grouped {
			return s.printGroups(ctx, q)
		}
		return s.list(ctx, q)
	})
}

func (s *selection) printGroups(ctx context.Context, q *queue.Queue) error {
	if len(s.filter.IDs) > 0 {
		return usagef("--group counts jobs and takes no value or id: use --in-group GROUP to list one group")
	}
	groups, others, err := admin.Groups(ctx, q, s.filter)
	if s.progress.clear(); err != nil {
		return err
	}
	if s.json {
		return printJSON(map[string]any{"groups": append([]admin.Group{}, groups...), "others": others})
	}
	rows := table{{"GROUP", "JOBS", "NEWEST", "OLDEST", "ERROR"}}
	for _, g := range groups {
		rows.add(g.ID, strconv.Itoa(g.Count), relative(g.Newest, q.Now()), relative(g.Oldest, q.Now()), gist(g.Error))
	}
	if others > 0 {
		rows.add("", strconv.Itoa(others), "", "", "(other errors)")
	}
	return printData(rows.or(s.none(q)))
}

func newDeadRetry(g *globals) *cobra.Command {
	var spread durationFlag
	c := &change{
		selection: &selection{globals: g, states: admin.Dead}, verb: "retry", past: "retried",
		act: once(func() inspect.Action { return inspect.Retry(spread.Duration) }),
	}
	cmd := c.command(&cobra.Command{
		Use:   "retry QUEUE [ID...]",
		Short: "Put dead jobs back in their queue, with fresh attempts",
		Long:  "Put dead jobs back in their queue, with fresh attempts. Choose them by id, by filters, or with --all.",
		Example: `  jobd dead retry emails order-17
  jobd dead retry emails --since 2h --error timeout --dry-run
  jobd dead retry emails --all --spread 30m`,
	})
	cmd.Flags().Var(&spread, "spread", "start them at random times within this `DURATION`")
	return cmd
}

func newDeadPurge(g *globals) *cobra.Command {
	c := &change{selection: &selection{globals: g, states: admin.Dead}, verb: "purge", past: "purged", act: admin.Purge, deletes: true}
	return c.command(&cobra.Command{
		Use:   "purge QUEUE [ID...]",
		Short: "Delete dead jobs",
		Long:  "Delete dead jobs. Choose them by id, by filters, or with --all.",
		Example: `  jobd dead purge emails --error 'no such mailbox'
  jobd dead purge emails --all --yes`,
	})
}
