package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/child"
	"jobd/internal/job"
	"jobd/internal/limit/lock"
)

const (
	minLockTTL = time.Second
	maxLockTTL = 24 * time.Hour
	// lockKillGrace is the most that a command gets between TERM and KILL.
	lockKillGrace = 2 * time.Second
)

type lockCommand struct {
	*globals
	ttl, wait durationFlag
}

func newLock(g *globals) *cobra.Command {
	c := &lockCommand{globals: g, ttl: durationFlag{30 * time.Second}}
	cmd := &cobra.Command{
		Use:   "lock NAME [flags] -- COMMAND [ARG...]",
		Short: "Run a command while holding a lock",
		Long: "Run a command while holding lock:NAME, the same lock that a job's \"lock\" takes.\n" +
			"Exits 75 if another has it, and otherwise with the command's status.",
		Example: `  jobd lock migrate -- ./migrate.sh up
  jobd lock document:17 --wait 5m -- vi report.txt`,
		Args: c.checkArgs,
		RunE: c.run,
	}
	cmd.Flags().Var(&c.ttl, "ttl", "the lock lapses this `DURATION` after it was last extended")
	cmd.Flags().Var(&c.wait, "wait", "wait up to this `DURATION` for the lock")
	return cmd
}

func (c *lockCommand) checkArgs(cmd *cobra.Command, args []string) error {
	if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
		return errors.New("give a name, then --, then a command, as in `jobd lock migrate -- ./migrate.sh`")
	}
	if c.ttl.Duration < minLockTTL || c.ttl.Duration > maxLockTTL {
		return fmt.Errorf("--ttl %s is out of range: use 1s to 1d", &c.ttl)
	}
	return job.CheckLockName(args[0])
}

func (c *lockCommand) run(cmd *cobra.Command, args []string) error {
	name, argv, ttl := args[0], args[1:], c.ttl.Duration
	if _, err := child.LookPath(argv[0], "", os.Environ()); err != nil {
		return usageError{err}
	}
	db, _, err := c.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()

	// Caught from before the lock is taken, so that no signal leaves it behind.
	signals := catchSignals()
	l := lock.New(db.Client(), db.Prefix(), name, job.NewRef(), ttl)
	waiting, stop := signal.NotifyContext(cmd.Context(), endingSignals()...)
	won, err := admin.AcquireLock(waiting, l, ttl, c.wait.Duration)
	stop()
	if err == nil && !won {
		return c.refused(name)
	}
	defer c.release(l, name)
	if err != nil {
		return fmt.Errorf("take lock %q: %w", name, err)
	}

	grace := min(lockKillGrace, ttl/5)
	locked, end := context.WithCancel(cmd.Context())
	kept := make(chan struct{})
	go func() {
		defer close(kept)
		l.Keep(locked, grace*3/2)
		end()
	}()
	exit, err := runAttached(locked, argv, signals, grace)
	end()
	<-kept
	switch {
	case err != nil:
		return err
	case exit.Stopped:
		return fmt.Errorf("stopped %s, because lock %q was lost or Redis did not extend it in time; a longer --ttl rides out longer outages", argv[0], name)
	case exit.Signal != 0:
		return exitStatus(128 + int(exit.Signal))
	}
	return exitStatus(exit.Code)
}

func (c *lockCommand) refused(name string) error {
	if c.json {
		if err := printJSON(map[string]any{"lock": name, "acquired": false}); err != nil {
			return err
		}
	}
	if c.wait.Duration > 0 {
		warnf("lock %q is still held after %s", name, &c.wait)
	} else {
		warnf("lock %q is held; --wait DURATION waits for it", name)
	}
	return exitStatus(exitRefused)
}

func (c *lockCommand) release(l *lock.Lock, name string) {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	if err := l.Release(ctx); err != nil {
		warnf("warning: cannot release lock %q, which lapses within %s: %v", name, &c.ttl, err)
	}
}
