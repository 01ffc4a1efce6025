package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"jobd/internal/plaintext"
	"jobd/internal/queue"
)

func newCache(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cache drop",
		Short:   "Forget the results that jobs share",
		Example: "  jobd cache drop reports 2030-01",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say what to do: `jobd cache drop QUEUE VALUE`")
		},
	}
	cmd.AddCommand(newCacheDrop(g))
	return cmd
}

type cacheDrop struct {
	*globals
	key string
	all bool
}

func newCacheDrop(g *globals) *cobra.Command {
	c := &cacheDrop{globals: g}
	cmd := &cobra.Command{
		Use:   "drop QUEUE VALUE|--all",
		Short: "Forget cached results, and those being computed",
		Example: `  jobd cache drop reports 2030-01              # for every key
  jobd cache drop reports 2030-01 --key acme
  jobd cache drop reports --all`,
		Args:              queueArgs(1),
		ValidArgsFunction: g.completeQueue,
		RunE:              c.run,
	}
	cmd.Flags().StringVar(&c.key, "key", "", "only for jobs with this `KEY` ('' is jobs without one)")
	cmd.Flags().BoolVar(&c.all, "all", false, "every value")
	return cmd
}

func (c *cacheDrop) run(cmd *cobra.Command, args []string) error {
	name, value := args[0], ""
	if len(args) > 1 {
		value = args[1]
	}
	switch {
	case c.all && len(args) > 1:
		return usagef("give a VALUE or --all, not both")
	case !c.all && value == "":
		return usagef("give the jobs' cache VALUE, or --all for every value")
	}
	var key *string
	if cmd.Flags().Changed("key") {
		key = &c.key
	}
	db, _, err := c.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	n, err := queue.New(db, name).DropCache(cmd.Context(), key, value)
	switch {
	case err != nil:
		return fmt.Errorf("drop from the cache of %s, after %s: %w", name, plaintext.Count(n, "result"), err)
	case c.json:
		return printJSON(map[string]any{"queue": name, "dropped": n})
	}
	return printf("Dropped %s of %s.", plaintext.Count(n, "cached result"), name)
}
