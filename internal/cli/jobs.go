package cli

import (
	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/queue/inspect"
)

func newJobs(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "jobs list|show|children|edit|cancel|run|requeue",
		Short: "Find, inspect, edit, cancel and start jobs",
		Example: `  jobd jobs list emails
  jobd jobs show emails order-17`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say what to do: `jobd jobs list QUEUE`, or show, children, edit, cancel, run or requeue in place of list")
		},
	}
	cmd.AddCommand(newJobsList(g), newJobsShow(g), newJobsChildren(g), newJobsEdit(g), newJobsCancel(g), newJobsRun(g), newJobsRequeue(g))
	return cmd
}

func newJobsList(g *globals) *cobra.Command {
	s := &selection{globals: g, states: admin.Unfinished, allowed: inspect.States}
	return s.listing(&cobra.Command{
		Use:   "list QUEUE [ID...]",
		Short: "List jobs by state, the next to run first",
		Long:  "List jobs by state, the next to run first. An ID is a job's id, ref or digest. --json gives whole errors and payloads.",
		Example: `  jobd jobs list emails
  jobd jobs list emails --state scheduled,held --key acme
  jobd jobs list emails --grep ada@example.com --json`,
	}, s.list)
}

func newJobsCancel(g *globals) *cobra.Command {
	c := &change{
		selection: &selection{globals: g, states: admin.Unfinished, allowed: admin.Unfinished},
		verb:      "cancel", past: "cancelled", act: admin.Cancel, deletes: true,
	}
	return c.command(&cobra.Command{
		Use:   "cancel QUEUE [ID...]",
		Short: "Delete unfinished jobs, and stop those that are running",
		Long:  "Delete unfinished jobs, and stop those that are running on any instance. Their descendants are cancelled too.\nChoose them by id, by filters, or with --all.",
		Example: `  jobd jobs cancel emails order-17
  jobd jobs cancel emails --key acme --dry-run
  jobd jobs cancel emails --state processing --all --yes`,
	})
}

func newJobsRun(g *globals) *cobra.Command {
	c := &change{
		selection: &selection{globals: g, states: admin.Scheduled},
		verb:      "start", past: "started", act: once(inspect.RunNow),
	}
	return c.command(&cobra.Command{
		Use:   "run QUEUE [ID...]",
		Short: "Start scheduled jobs and pending retries now",
		Long:  "Start scheduled jobs and pending retries now. The queue's pause and limits still apply.",
		Example: `  jobd jobs run emails reminder-17
  jobd jobs run emails --error 'status 503'`,
	})
}
