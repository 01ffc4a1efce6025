package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
)

func newWorkers(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "workers restart",
		Short:   "Replace worker processes across the fleet",
		Example: "  jobd workers restart emails",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say what to do: `jobd workers restart QUEUE`")
		},
	}
	timeout := durationFlag{admin.RestartWait}
	restart := &cobra.Command{
		Use:   "restart QUEUE|POOL",
		Short: "Replace a queue's or a pool's worker processes without interrupting a job",
		Long: `Have every instance replace the worker processes of a queue or a pool, and wait for them.

Running jobs finish in the old workers. Where no new worker gets ready, the old ones go on
serving, and the command exits 1.`,
		Example: `  jobd workers restart emails
  ln -sfn releases/42 current && jobd workers restart app`,
		Args:              queueArgs(0),
		ValidArgsFunction: g.completeQueue,
		RunE:              func(cmd *cobra.Command, args []string) error { return g.restartWorkers(cmd, args[0], timeout) },
	}
	restart.Flags().Var(&timeout, "timeout", "longest `DURATION` to wait for the instances")
	cmd.AddCommand(restart)
	return cmd
}

func (g *globals) restartWorkers(cmd *cobra.Command, name string, timeout durationFlag) error {
	if timeout.Duration <= 0 {
		return usagef("--timeout has to be above zero: write it like 2m")
	}
	db, _, err := g.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout.Duration)
	defer cancel()
	restart, err := admin.PlanRestart(ctx, db, name)
	if err != nil {
		return err
	}
	restart.Run(ctx, db)
	if g.json {
		err = printJSON(restart)
	} else {
		err = printRestart(restart)
	}
	if err != nil {
		return err
	}
	return restart.Err()
}

func printRestart(r *admin.Restart) error {
	rows := table{{"INSTANCE", "OUTCOME", "DETAIL"}}
	for _, part := range r.Instances {
		switch part.Outcome {
		case admin.RestartReady:
			part.Reason = "new workers serve " + strings.Join(r.Queues, ", ")
		case admin.RestartFailed:
			part.Reason = "the old workers go on: " + part.Reason
		case admin.RestartSkipped, admin.RestartUnknown:
		}
		rows.add(part.Instance, string(part.Outcome), part.Reason)
	}
	return printData(rows.or(""))
}
