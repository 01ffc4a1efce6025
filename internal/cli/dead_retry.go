package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/queue"
)

// retryReport is the JSON of dead retry. After a dry run, Retried is how many would be.
type retryReport struct {
	Queue   string `json:"queue"`
	Retried int    `json:"retried"`
	DryRun  bool   `json:"dry_run"`
}

func newDeadRetry(g *globals) *cobra.Command {
	s := &selection{globals: g}
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "retry QUEUE [ID...]",
		Short: "Put dead jobs back in their queue, with fresh attempts",
		Long:  "Put dead jobs back in their queue, with fresh attempts. Choose them by id or ref, by filters, or with --all.",
		Example: `  jobd dead retry emails order-17
  jobd dead retry emails --since 2h --error timeout --dry-run
  jobd dead retry emails --all`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := s.check(cmd, args[1:]); err != nil {
				return err
			}
			if s.filter.Empty() && !s.all {
				return usagef("say which jobs to retry: give ids, a filter such as --error or --since, or --all")
			}
			return s.run(cmd, args[0], func(q *queue.Queue) error {
				if dryRun {
					return s.rehearse(cmd.Context(), q)
				}
				return s.retry(cmd.Context(), q)
			})
		},
	}
	s.bind(cmd)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show what would be retried, and change nothing")
	return cmd
}

func (s *selection) retry(ctx context.Context, q *queue.Queue) error {
	n, err := admin.Act(ctx, q, onlyDead, s.filter, queue.Retry(0), s.found)
	if err != nil {
		return fmt.Errorf("stopped after retrying at least %s: %w", count(n, "job"), err)
	}
	if s.json {
		return printJSON(retryReport{Queue: q.Name(), Retried: n})
	}
	return printf("Retried %s on %s.", count(n, "job"), q.Name())
}

func (s *selection) rehearse(ctx context.Context, q *queue.Queue) error {
	if !s.json {
		n, err := s.printTable(ctx, q, false)
		if err != nil {
			return err
		}
		return printf("Would retry %s on %s.", count(n, "job"), q.Name())
	}
	report := retryReport{Queue: q.Name(), DryRun: true}
	err := admin.List(ctx, q, onlyDead, s.filter, func(sum admin.Job) error {
		s.found(sum)
		report.Retried++
		return nil
	})
	if err != nil {
		return err
	}
	return printJSON(report)
}
