package cli

import (
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/config"
	"jobd/internal/cron"
)

func newCronSet(g *globals) *cobra.Command {
	var settings admin.CronSettings
	cmd := &cobra.Command{
		Use:   "set NAME --schedule SCHEDULE --queue QUEUE",
		Short: "Keep a schedule in Redis, or replace the one of that name",
		Long: `Keep a schedule in Redis, or replace the one of that name.

Every running instance takes it up at once. Setting it again with the same schedule
and time zone neither skips nor doubles a tick. A flag that is left out gets its default.`,
		Example: `  jobd cron set digest-acme --schedule "0 9 * * mon" --timezone Europe/Madrid \
    --queue emails --job '{"type":"digest","payload":{"customer":"acme"}}'`,
		Args: cronNameArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := json.Unmarshal([]byte(settings.Job), new(json.RawMessage)); cmd.Flags().Changed("job") && err != nil {
				return usagef(`--job is not valid JSON (%w): write it like '{"payload":{"customer":"acme"}}'`, err)
			}
			e, err := config.ParseSchedule(args[0], settings.JSON())
			if err != nil {
				return err
			}
			return g.writeCron(cmd, func(f admin.Fleet) (admin.CronReceipt, error) { return f.SetCron(cmd.Context(), e) })
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&settings.Schedule, "schedule", "", "when to enqueue: a `SCHEDULE` such as \"30 2 * * *\", @daily or \"@every 10s\"")
	flags.StringVar(&settings.Timezone, "timezone", "", "the schedule's time `ZONE`, such as Europe/Madrid (default UTC)")
	flags.StringVar(&settings.Queue, "queue", "", "the `QUEUE` that its jobs go to")
	flags.StringVar(&settings.Job, "job", "", "the job, as `JSON` (default {})")
	flags.StringVar(&settings.Overlap, "overlap", "", "what a tick does while the last job is unfinished: `skip` or allow (default skip)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if settings.Schedule == "" || settings.Queue == "" {
			return usagef(`give --schedule and --queue, as in: jobd cron set NAME --schedule "30 2 * * *" --queue default`)
		}
		return nil
	}
	return cmd
}

func newCronDelete(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:     "delete NAME",
		Short:   "Remove a schedule from Redis; the jobs that it has made stay",
		Example: `  jobd cron delete digest-acme`,
		Args:    cronNameArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			return g.writeCron(cmd, func(f admin.Fleet) (admin.CronReceipt, error) { return f.DeleteCron(cmd.Context(), args[0]) })
		},
	}
}

func cronNameArg(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return errors.New("give one name, and put quotes around a value that has spaces")
	}
	return cron.CheckName(args[0])
}

// writeCron makes a change to a stored schedule, and says what came of it.
func (g *globals) writeCron(cmd *cobra.Command, write func(admin.Fleet) (admin.CronReceipt, error)) error {
	db, cfg, err := g.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	r, err := write(fleetOf(db, cfg))
	if err != nil {
		return err
	}
	if r.Warning != "" {
		warnf("warning: %s", r.Warning)
	}
	switch {
	case g.json:
		return printJSON(r)
	case r.Next != "":
		return printf("%s: %s; its next tick is at %s", r.Name, r.Change, r.Next)
	}
	return printf("%s: %s", r.Name, r.Change)
}
