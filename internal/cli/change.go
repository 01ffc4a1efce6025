package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/plaintext"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
)

// actFunc changes the selected jobs, tells done of each, and returns how many.
type actFunc func(ctx context.Context, q *queue.Queue, states []inspect.State, f admin.Filter, done func(admin.Job)) (int, error)

// change is a command that does something to the selected jobs.
type change struct {
	*selection
	verb string // "retry"
	past string // "retried", which also names the count in JSON
	act  actFunc
	// deletes asks for a confirmation.
	deletes bool
	// whole takes every job unless it is told otherwise.
	whole bool

	dryRun, yes bool
}

// once applies an action that goes through the jobs once. It makes the action late, when the flags are known.
func once(action func() inspect.Action) actFunc {
	return func(ctx context.Context, q *queue.Queue, states []inspect.State, f admin.Filter, done func(admin.Job)) (int, error) {
		return admin.Act(ctx, q, states, f, action(), done)
	}
}

func (c *change) command(cmd *cobra.Command) *cobra.Command {
	c.bind(cmd)
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "show what would be "+c.past+", and change nothing")
	if c.deletes {
		cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask; needed when there is no terminal")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := c.check(cmd, args[1:]); err != nil {
			return err
		}
		switch {
		case c.filter.Empty() && !c.all && !c.whole:
			return usagef("say which jobs to %s: give ids, a filter such as --type or --since, or --all", c.verb)
		case c.dryRun:
			return c.run(cmd, args[0], c.rehearse)
		case c.deletes && !c.yes && (!isTerminal(os.Stdin) || !isTerminal(os.Stderr)):
			return usagef("this deletes jobs, and there is no terminal to ask on: add --yes, or --dry-run to see which")
		}
		return c.run(cmd, args[0], c.apply)
	}
	return cmd
}

// tally counts the selected jobs, and those of them that are suspended.
func (c *change) tally(ctx context.Context, q *queue.Queue) (n, suspended int, err error) {
	err = c.each(ctx, q, func(j admin.Job) error {
		if n++; j.State == inspect.StateSuspended {
			suspended++
		}
		return nil
	})
	return n, suspended, err
}

func (c *change) rehearse(ctx context.Context, q *queue.Queue) error {
	if c.json {
		n, _, err := c.tally(ctx, q)
		if err != nil {
			return err
		}
		return c.report(q, n)
	}
	n, err := c.printTable(ctx, q, c.filter.Limit == 0 && len(c.filter.IDs) == 0, true)
	if err != nil {
		return err
	}
	return printf("Would %s %s on %s.", c.verb, plaintext.Count(n, "job"), q.Name())
}

// confirm returns how many jobs the user agreed to lose.
func (c *change) confirm(ctx context.Context, q *queue.Queue) (int, error) {
	n, suspended, err := c.tally(ctx, q)
	if err != nil || n == 0 {
		return 0, err
	}
	also := ""
	if suspended > 0 {
		also = " That includes " + plaintext.Count(suspended, "suspended job") + ", whose descendants are cancelled too."
	}
	fmt.Fprintf(os.Stderr, "%s %s on %s?%s This cannot be undone. [y/N] ", capital(c.verb), plaintext.Count(n, c.noun()), q.Name(), also)
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return 0, errors.New("nothing was " + c.past)
	}
	return n, nil
}

func (c *change) apply(ctx context.Context, q *queue.Queue) error {
	if c.deletes && !c.yes {
		agreed, err := c.confirm(ctx, q)
		if err != nil {
			return err
		}
		if agreed == 0 {
			return c.report(q, 0)
		}
		c.filter.Most = agreed // more may have come while the question stood
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	var done func(admin.Job)
	if len(c.filter.IDs) > 0 {
		done = c.found
	}
	n, err := c.act(ctx, q, c.states, c.filter, done)
	c.progress.clear()
	if err == nil {
		return c.report(q, n)
	}
	if c.json {
		_ = c.report(q, n) // the error below matters more
	}
	if ctx.Err() != nil {
		return fmt.Errorf("interrupted with %s %s on %s; run the command again for the rest", plaintext.Count(n, "job"), c.past, q.Name())
	}
	if errors.Is(err, admin.ErrLeft) || errors.Is(err, admin.ErrNotRerun) {
		return fmt.Errorf("%s %s on %s, but %w", c.past, plaintext.Count(n, "job"), q.Name(), err)
	}
	return fmt.Errorf("stopped with at least %s %s on %s: %w", plaintext.Count(n, "job"), c.past, q.Name(), err)
}

func (c *change) report(q *queue.Queue, n int) error {
	if c.json { // a queue's name needs no escapes
		return printData(fmt.Sprintf(`{"queue":%q,%q:%d,"dry_run":%t}`+"\n", q.Name(), c.past, n, c.dryRun))
	}
	return printf("%s %s on %s.", capital(c.past), plaintext.Count(n, "job"), q.Name())
}

func capital(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
