package cli

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/job"
)

func newStats(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "stats [QUEUE...]",
		Short: "Show the queues' depths, what holds them, and the running instances",
		Example: `  jobd stats
  jobd stats emails --json | jq '.queues[0].waiting'`,
		Args: func(_ *cobra.Command, names []string) error {
			for _, name := range names {
				if err := job.CheckQueueName(name); err != nil {
					return err
				}
			}
			return nil
		},
		ValidArgsFunction: g.completeQueue,
		RunE: func(cmd *cobra.Command, names []string) error {
			db, cfg, err := g.connect(cmd)
			if err != nil {
				return err
			}
			defer db.Close()
			s, err := fleetOf(db, cfg).Overview(cmd.Context(), names...)
			if err != nil {
				return err
			}
			if g.json {
				return printJSON(s)
			}
			return printOverview(s, db.Now())
		},
	}
}

func printOverview(s *admin.Overview, now time.Time) error {
	queues := table{{"QUEUE", "WAITING", "SCHEDULED", "PROCESSING", "DEAD", "HELD", "SUSPENDED", "OLDEST", "WHY HELD"}}
	for _, q := range s.Queues {
		oldest := ""
		if q.OldestSeconds > 0 {
			oldest = age(time.Duration(q.OldestSeconds * float64(time.Second)))
		}
		var why []string
		for _, hold := range q.Holds {
			why = append(why, hold.Message)
		}
		queues.add(q.Name, strconv.Itoa(q.Waiting), strconv.Itoa(q.Scheduled), strconv.Itoa(q.Processing), strconv.Itoa(q.Dead),
			strconv.Itoa(q.Held), strconv.Itoa(q.Suspended), oldest, strings.Join(why, "; "))
	}
	instances := table{{"INSTANCE", "STATE", "HOST", "PID", "VERSION", "UP", "QUEUES"}}
	for _, i := range s.Instances {
		state := "live"
		if i.Lapsed {
			state = "lapsed"
		}
		instances.add(i.Name, state, i.Host, strconv.Itoa(i.PID), i.Version, age(now.Sub(i.StartedAt)), strings.Join(i.Queues, ","))
	}
	return printf("%s\n%s\nLeader: %s\nIn scheduled:jobs: %d",
		queues.or("No queue is configured or served; name one to count it."),
		instances.or("No instance is running."), cmp.Or(s.Leader, "none"), s.ScheduledJobs)
}
