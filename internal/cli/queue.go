package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/fleet"
	"jobd/internal/queue"
)

func newQueue(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queue pause|resume|purge",
		Short: "Stop, restart or empty a queue across the fleet",
		Example: `  jobd queue pause emails
  jobd queue resume emails`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say what to do: `jobd queue pause QUEUE`, `jobd queue resume QUEUE` or `jobd queue purge QUEUE`")
		},
	}
	cmd.AddCommand(
		newPauseSwitch(g, true, "pause", "Start no more of a queue's jobs; running ones finish"),
		newPauseSwitch(g, false, "resume", "Let a queue's jobs start again, after a pause or a hold"),
		newQueuePurge(g),
	)
	return cmd
}

func newQueuePurge(g *globals) *cobra.Command {
	c := &change{
		selection: &selection{globals: g, states: admin.Pending, allowed: admin.Pending},
		verb:      "purge", past: "purged", act: admin.Purge, deletes: true, whole: true,
	}
	cmd := c.command(&cobra.Command{
		Use:   "purge QUEUE",
		Short: "Delete a queue's waiting, held, scheduled and suspended jobs",
		Long:  "Delete a queue's waiting, held, scheduled and suspended jobs, and cancel their descendants. Other running and dead jobs stay.",
		Example: `  jobd queue purge emails
  jobd queue purge emails --state scheduled --type digest --yes`,
	})
	cmd.Args = queueArgs(0)
	return cmd
}

func newPauseSwitch(g *globals, paused bool, verb, short string) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " QUEUE",
		Short:             short,
		Example:           "  jobd queue " + verb + " emails",
		Args:              queueArgs(0),
		ValidArgsFunction: g.completeQueue,
		RunE:              func(cmd *cobra.Command, args []string) error { return g.setPaused(cmd, args[0], paused) },
	}
}

func (g *globals) setPaused(cmd *cobra.Command, name string, paused bool) error {
	db, cfg, err := g.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	changed, err := queue.New(db, name).SetPaused(cmd.Context(), paused)
	if err != nil {
		return fmt.Errorf("%s %s: %w", cmd.Name(), name, err)
	}
	// A queue may be paused ahead of its first instance, but the name may as well be a slip.
	if _, configured := cfg.Queues[name]; !configured {
		if served, err := fleet.Served(cmd.Context(), db); err == nil && !slices.Contains(served, name) {
			warnf("warning: queue %q is neither configured nor served; `jobd stats` lists the queues", name)
		}
	}
	switch {
	case g.json:
		return printJSON(map[string]any{"queue": name, "paused": paused, "changed": changed})
	case paused && changed:
		return printf("Paused %s. Jobs that are running will finish.", name)
	case paused:
		return printf("%s was already paused.", name)
	case changed:
		return printf("Resumed %s.", name)
	}
	return printf("%s was not paused.", name)
}
