package cli

import (
	"cmp"
	"context"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/job"
	"jobd/internal/plaintext"
	"jobd/internal/queue"
)

type childrenCommand struct {
	*globals
	offset, limit int
	all           bool
}

func newJobsChildren(g *globals) *cobra.Command {
	c := &childrenCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "children QUEUE ID",
		Short: "List a job's children in order, with their results",
		Long:  "List the children of a job that has not ended or is dead, in their order. --json gives them all, with whole results.",
		Example: `  jobd jobs children merge import-17
  jobd jobs children merge import-17 --offset 900 --limit 100
  jobd jobs children merge import-17 --json | jq '.[].result'`,
		Args:              oneJobArgs(),
		ValidArgsFunction: g.completeQueue,
		RunE:              c.run,
	}
	flags := cmd.Flags()
	flags.IntVar(&c.offset, "offset", 0, "start with the child at this `INDEX`")
	flags.IntVar(&c.limit, "limit", 0, "only `N` children")
	flags.BoolVar(&c.all, "all", false, "every child, and not only a screenful")
	return cmd
}

func (c *childrenCommand) run(cmd *cobra.Command, args []string) error {
	switch {
	case c.offset < 0 || c.offset > job.MaxChildren:
		return usagef("--offset is %d: use 0 to %d", c.offset, job.MaxChildren)
	case cmd.Flags().Changed("limit") && c.limit < 1:
		return usagef("--limit %d selects nothing: give 1 or more, or leave it out", c.limit)
	}
	db, _, err := c.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, q := cmd.Context(), queue.New(db, args[0])
	family, err := admin.FindFamily(ctx, q, args[1])
	if err != nil {
		return err
	}
	if c.json {
		return c.printJSON(ctx, q, family)
	}
	if c.limit == 0 && !c.all && family.Children-c.offset > screenful {
		c.limit = screenful
		defer warnf("these are %d of %d; a list with --all, --limit or --offset has more", screenful, family.Children)
	}
	rows := table{{"INDEX", "ID", "QUEUE", "OUTCOME", "RESULT", "ERROR"}}
	err = c.each(ctx, q, family, func(child admin.Child) error {
		failure := gist(child.End.Error)
		if child.FailedStage() {
			failure = "in stage " + child.End.Ref + " on " + child.End.Queue + ": " + cmp.Or(failure, string(child.End.Outcome))
		}
		const cell = 48
		result := string(child.End.Result[:min(len(child.End.Result), 4*cell+1)])
		rows.add(strconv.Itoa(child.Index), plaintext.Clip(child.Name, 80), child.Queue, cmp.Or(string(child.End.Outcome), "unfinished"), plaintext.Clip(result, cell), failure)
		return nil
	})
	if err != nil {
		return err
	}
	return printData(rows.or("No children are at this offset: the job has " + strconv.Itoa(family.Children) + "."))
}

func (c *childrenCommand) printJSON(ctx context.Context, q *queue.Queue, family queue.Family) error {
	var list jsonList
	if err := c.each(ctx, q, family, func(child admin.Child) error { return list.print(child.AppendJSON) }); err != nil {
		return err
	}
	return list.end()
}

// each goes through the chosen children, a page at a time.
func (c *childrenCommand) each(ctx context.Context, q *queue.Queue, family queue.Family, visit func(admin.Child) error) error {
	for offset, left := c.offset, cmp.Or(c.limit, math.MaxInt); ; {
		page, err := admin.ReadChildren(ctx, q, family, offset, min(left, admin.MaxChildPage))
		if err != nil {
			return err
		}
		for _, child := range page.Children {
			if err := visit(child); err != nil {
				return err
			}
		}
		if offset, left = page.Next, left-len(page.Children); offset == 0 || left == 0 {
			return nil
		}
	}
}
