package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/config"
	"jobd/internal/limit/ratelimit"
	"jobd/internal/plaintext"
)

type limitCommand struct {
	*globals
	wait        durationFlag
	peek, reset bool
	rate        ratelimit.Rate
}

func newLimit(g *globals) *cobra.Command {
	l := &limitCommand{globals: g}
	cmd := &cobra.Command{
		Use:   "limit NAME RATE",
		Short: "Take one admission from a sliding-window rate limit",
		Long:  "Take one admission from a rate limit that the fleet shares, and print what remains. Exits 75 if there is no room.",
		Example: `  jobd limit "login:$address" 5/1m || exit
  jobd limit mail-provider 60/1m --wait 2m && ./send.sh
  jobd limit "login:$address" --reset`,
		Args: l.readArgs,
		RunE: l.run,
	}
	flags := cmd.Flags()
	flags.Var(&l.wait, "wait", "wait up to this `DURATION` for room")
	flags.BoolVar(&l.peek, "peek", false, "only look: take nothing")
	flags.BoolVar(&l.reset, "reset", false, "forget the name's admissions; needs no RATE")
	return cmd
}

func (l *limitCommand) readArgs(cmd *cobra.Command, args []string) (err error) {
	switch waits := cmd.Flags().Changed("wait"); {
	case l.peek && l.reset, waits && (l.peek || l.reset):
		return errors.New("give only one of --wait, --peek and --reset")
	case len(args) == 0, len(args) == 1 && !l.reset:
		return errors.New("give a name and a rate, as in `jobd limit logins 5/1m`")
	case len(args) > 2:
		return fmt.Errorf("unexpected argument %q: put quotes around a value that has spaces", plaintext.Clip(args[2], 40))
	case args[0] == "" || len(args[0]) > config.MaxRateName:
		return fmt.Errorf("a limiter's name has 1 to %d bytes, and this has %d", config.MaxRateName, len(args[0]))
	case len(args) == 2:
		l.rate, err = ratelimit.ParseRate(args[1])
	}
	return err
}

func (l *limitCommand) run(cmd *cobra.Command, args []string) error {
	db, cfg, err := l.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, name := cmd.Context(), args[0]
	if l.reset {
		if err := admin.ResetLimiter(ctx, db, name); err != nil {
			return fmt.Errorf("reset %q: %w", name, err)
		}
		if l.json {
			return printJSON(map[string]any{"name": name, "reset": true})
		}
		return printf("Reset %s.", name)
	}

	limiter, err := admin.NewLimiter(db, name, l.rate, fleetOf(db, cfg).Limits())
	if err != nil {
		return usageError{err}
	}
	var a admin.Allowance
	if l.peek {
		a, err = limiter.Peek(ctx)
	} else {
		a, err = limiter.Take(ctx, l.wait.Duration)
	}
	if err != nil {
		return err
	}
	if err = l.print(a); err == nil && !a.Allowed {
		return exitStatus(exitRefused)
	}
	return err
}

func (l *limitCommand) print(a admin.Allowance) error {
	if l.json {
		return printJSON(a)
	}
	text := fmt.Sprintf("%d of %d left", a.Remaining, l.rate.Limit)
	if a.Remaining == 0 {
		text += "; retry in " + admin.FormatWait(a.RetryAfter())
	}
	switch {
	case l.peek:
	case a.Allowed:
		text = "Allowed: " + text
	default:
		text = "Refused: " + text
	}
	return printf("%s.", text)
}
