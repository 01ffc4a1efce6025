package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/plaintext"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
)

// selection is the arguments and flags that choose jobs, for every command that lists or changes them.
type selection struct {
	*globals
	// states are those to look in: the command's default until --state is read.
	states []inspect.State
	// allowed is what --state may name. Without any, there is no such flag.
	allowed []inspect.State

	filter     admin.Filter
	all        bool
	since      string
	meta       []string
	retries    bool
	stateNames []string
	// missing holds the ids asked for that no job has had so far.
	missing  map[string]bool
	progress progress
}

func stateNames(states []inspect.State) []string {
	names := make([]string, len(states))
	for i, state := range states {
		names[i] = string(state)
	}
	return names
}

func (s *selection) dead() bool { return slices.Equal(s.states, admin.Dead) }

// noun is what messages call a selected job.
func (s *selection) noun() string {
	if len(s.states) == 1 {
		return string(s.states[0]) + " job"
	}
	return "job"
}

func (s *selection) bind(cmd *cobra.Command) {
	cmd.Args, cmd.ValidArgsFunction = queueArgs(-1), s.completeQueue
	flags, event := cmd.Flags(), "were enqueued"
	if slices.Equal(s.states, admin.Succeeded) {
		event = "succeeded"
	} else if s.dead() {
		event = "died"
		flags.StringVar(&s.filter.Group, "in-group", "", "only jobs in this `GROUP` of \"dead list --group\"")
	}
	if slices.Contains(s.states, inspect.StateScheduled) {
		flags.BoolVar(&s.retries, "retries", false, "only scheduled jobs that have been tried before; --retries=false leaves those out")
	}
	flags.BoolVar(&s.all, "all", false, "every "+s.noun()+", or every one that the filters match")
	flags.StringVar(&s.filter.Type, "type", "", "only jobs of this `TYPE`")
	flags.StringVar(&s.filter.Key, "key", "", "only jobs with this `KEY`")
	flags.StringVar(&s.filter.Error, "error", "", "only jobs with this `TEXT` in their last error")
	flags.StringVar(&s.filter.Grep, "grep", "", "only jobs with this `TEXT` in their payload")
	flags.StringArrayVar(&s.meta, "meta", nil, "only jobs with this `NAME=VALUE` in their meta; may be repeated")
	flags.StringVar(&s.since, "since", "", "only jobs that "+event+" since `WHEN`: a duration ago (2h) or a time")
	flags.IntVar(&s.filter.Limit, "limit", 0, "only the first `N` matches, in the order of the list")
	s.bindStates(cmd, s.states)
}

func (s *selection) bindStates(cmd *cobra.Command, byDefault []inspect.State) {
	if names := stateNames(s.allowed); len(names) > 0 {
		cmd.Flags().StringSliceVar(&s.stateNames, "state", stateNames(byDefault), "only jobs in these `STATES`: "+strings.Join(names, ", "))
		_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	}
}

// check takes the ids and refuses a selection that may be wider than was meant.
func (s *selection) check(cmd *cobra.Command, ids []string) error {
	flags := cmd.Flags()
	for _, name := range []string{"type", "key", "error", "grep", "since", "in-group"} {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return usagef("--%s is empty: give it a value, or leave it out", name)
		}
	}
	switch {
	case flags.Changed("limit") && s.filter.Limit < 1:
		return usagef("--limit %d selects nothing: give 1 or more, or leave it out", s.filter.Limit)
	case s.all && len(ids) > 0:
		return usagef("give ids or --all, not both")
	case slices.Contains(ids, ""):
		return usagef("an id is empty: give a job's id, ref or digest")
	case flags.Changed("state"):
		if err := s.readStates(); err != nil {
			return err
		}
	}
	var err error
	if s.filter.Meta, err = admin.ParseMeta(s.meta); err != nil {
		return usagef("--meta: %w", err)
	}
	if flags.Changed("retries") {
		s.filter.Retries = &s.retries
	}
	s.filter.IDs, s.missing = ids, map[string]bool{}
	for _, id := range ids {
		s.missing[id] = true
	}
	return s.anchor(time.Now())
}

func (s *selection) readStates() error {
	choices := strings.Join(stateNames(s.allowed), ", ")
	if len(s.stateNames) == 0 {
		return usagef("--state is empty: choose from %s, or leave it out", choices)
	}
	for i, name := range s.stateNames {
		if s.stateNames[i] = strings.TrimSpace(name); !slices.Contains(s.allowed, inspect.State(s.stateNames[i])) {
			return usagef("--state %q is not one that this command takes: choose from %s", plaintext.Clip(name, 40), choices)
		}
	}
	s.states = slices.DeleteFunc(slices.Clone(s.allowed), func(state inspect.State) bool {
		return !slices.Contains(s.stateNames, string(state))
	})
	return nil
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
func (s *selection) run(cmd *cobra.Command, name string, act func(context.Context, *queue.Queue) error) error {
	db, _, err := s.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := s.anchor(db.Now()); err != nil { // jobs are timed by Redis's clock
		return err
	}
	s.filter.Progress = s.progress.step
	defer s.progress.clear()
	if err := act(cmd.Context(), queue.New(db, name)); err != nil || len(s.missing) == 0 {
		return err
	}
	var ids []string
	for _, id := range slices.Sorted(maps.Keys(s.missing)) {
		ids = append(ids, fmt.Sprintf("%q", plaintext.Clip(id, 80)))
	}
	return fmt.Errorf("no %s of %s matches %s; see `jobd jobs show %s ID`", s.noun(), name, strings.Join(ids, ", "), name)
}

// each lists the selection.
func (s *selection) each(ctx context.Context, q *queue.Queue, visit func(admin.Job) error) error {
	defer s.progress.clear()
	return admin.List(ctx, q, s.states, s.filter, func(j admin.Job) error {
		s.found(j)
		return visit(j)
	})
}

func (s *selection) found(j admin.Job) {
	if len(s.missing) > 0 {
		for _, name := range j.Names() {
			delete(s.missing, name)
		}
	}
}

// progress counts on a terminal the jobs that a search has looked at, once it has taken a while.
type progress struct {
	seen  int
	next  time.Time
	shown bool
	muted bool
}

func (p *progress) step() {
	if p.seen++; p.seen == 1 {
		p.next = time.Now().Add(300 * time.Millisecond)
	}
	if p.muted || p.seen%100 != 0 || time.Now().Before(p.next) {
		return
	}
	p.next = time.Now().Add(100 * time.Millisecond)
	if p.shown = isTerminal(os.Stderr); p.shown {
		fmt.Fprintf(os.Stderr, "\rlooked at %d jobs", p.seen)
	}
}

// clear makes way for other output. The count starts again.
func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
	*p = progress{}
}
