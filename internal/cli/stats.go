package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/job"
	"jobd/internal/leader"
	"jobd/internal/queue"
)

// fleetStats is what stats prints, in the shape of its JSON.
type fleetStats struct {
	Queues        []admin.Status  `json:"queues"`
	Instances     []instanceStats `json:"instances"`
	Leader        string          `json:"leader"`
	ScheduledJobs int64           `json:"scheduled_jobs"`
}

type instanceStats struct {
	queue.Instance
	Lapsed bool `json:"lapsed"`
}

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
			store, cfg, err := g.connect(cmd)
			if err != nil {
				return err
			}
			defer store.Close()
			if len(names) == 0 {
				if names, err = store.Served(cmd.Context()); err != nil {
					return fmt.Errorf("list the queues: %w", err)
				}
				names = slices.AppendSeq(names, maps.Keys(cfg.Queues))
			}
			slices.Sort(names)
			s, err := readStats(cmd.Context(), store, slices.Compact(names), queueLimits(cfg))
			if err != nil {
				return err
			}
			if g.json {
				return printJSON(s)
			}
			return s.print(store.Now())
		},
	}
}

func readStats(ctx context.Context, store *queue.Store, names []string, limits map[string]admin.Limits) (*fleetStats, error) {
	s := &fleetStats{Queues: []admin.Status{}, Instances: []instanceStats{}}
	instances, err := store.Instances(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the instances: %w", err)
	}
	for _, name := range names {
		status, err := admin.ReadStatus(ctx, store, store.Queue(name), limits[name], instances)
		if err != nil {
			return nil, fmt.Errorf("count queue %s: %w", name, err)
		}
		s.Queues = append(s.Queues, status)
	}
	for _, i := range instances {
		if !i.Revoked {
			s.Instances = append(s.Instances, instanceStats{i, !i.Deadline.After(store.Now())})
		}
	}
	if s.Leader, err = leader.Current(ctx, store); err != nil {
		return nil, fmt.Errorf("find the leader: %w", err)
	}
	if s.ScheduledJobs, err = store.Timetable().Len(ctx); err != nil {
		return nil, fmt.Errorf("count scheduled:jobs: %w", err)
	}
	return s, nil
}

func (s *fleetStats) print(now time.Time) error {
	queues := table{{"QUEUE", "WAITING", "SCHEDULED", "PROCESSING", "DEAD", "HELD", "OLDEST", "WHY HELD"}}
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
			strconv.Itoa(q.Held), oldest, strings.Join(why, "; "))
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
