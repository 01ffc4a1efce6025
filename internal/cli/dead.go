package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/queue"
)

func newDead(g *globals) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dead list|retry",
		Short: "List and retry the jobs that failed for good",
		Example: `  jobd dead list emails
  jobd dead retry emails --all`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say what to do: `jobd dead list QUEUE` or `jobd dead retry QUEUE`")
		},
	}
	cmd.AddCommand(newDeadList(g), newDeadRetry(g))
	return cmd
}

// selection is the arguments and flags that choose dead jobs.
type selection struct {
	*globals
	filter admin.Filter
	all    bool
	since  string
	// missing holds the ids asked for that no job has had so far.
	missing map[string]bool
}

func (s *selection) bind(cmd *cobra.Command) {
	cmd.Args, cmd.ValidArgsFunction = queueArgs(-1), s.completeQueue
	flags := cmd.Flags()
	flags.BoolVar(&s.all, "all", false, "every dead job, or every one that the filters match")
	flags.StringVar(&s.filter.Type, "type", "", "only jobs of this `TYPE`")
	flags.StringVar(&s.filter.Key, "key", "", "only jobs with this `KEY`")
	flags.StringVar(&s.filter.Error, "error", "", "only jobs with this `TEXT` in their last error")
	flags.StringVar(&s.filter.Grep, "grep", "", "only jobs with this `TEXT` in their payload")
	flags.StringVar(&s.since, "since", "", "only jobs that died since `WHEN`: a duration ago (2h) or a time")
	flags.IntVar(&s.filter.Limit, "limit", 0, "only the newest `N` matches")
}

// check takes the ids and refuses a selection that may be wider than was meant.
func (s *selection) check(cmd *cobra.Command, ids []string) error {
	flags := cmd.Flags()
	for _, name := range []string{"type", "key", "error", "grep", "since"} {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return usagef("--%s is empty: give it a value, or leave it out", name)
		}
	}
	if flags.Changed("limit") && s.filter.Limit < 1 {
		return usagef("--limit %d selects nothing: give 1 or more, or leave it out", s.filter.Limit)
	}
	if s.all && len(ids) > 0 {
		return usagef("give ids or --all, not both")
	}
	s.filter.IDs, s.missing = ids, map[string]bool{}
	for _, id := range ids {
		s.missing[id] = true
	}
	return s.anchor(time.Now())
}

func (s *selection) anchor(now time.Time) (err error) {
	if s.since == "" {
		return nil
	}
	if s.filter.Since, err = admin.ParseSince(s.since, now); err != nil {
		return usagef("--since: %w", err)
	}
	return nil
}

// run calls act on the named queue, and then fails if an id matched no job.
func (s *selection) run(cmd *cobra.Command, name string, act func(*queue.Queue) error) error {
	store, _, err := s.connect(cmd)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := s.anchor(store.Now()); err != nil { // deaths are timed by Redis's clock
		return err
	}
	if err := act(store.Queue(name)); err != nil {
		return err
	}
	if len(s.missing) == 0 {
		return nil
	}
	var ids []string
	for _, id := range slices.Sorted(maps.Keys(s.missing)) {
		ids = append(ids, fmt.Sprintf("%q", id))
	}
	return fmt.Errorf("no dead job of %s matches %s; see `jobd dead list %s`", name, strings.Join(ids, ", "), name)
}

func (s *selection) found(sum admin.Job) {
	delete(s.missing, sum.Job.ID)
	delete(s.missing, sum.Job.Ref)
}

var onlyDead = []queue.State{queue.StateDead}
