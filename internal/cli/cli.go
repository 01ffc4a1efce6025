// Package cli is jobd's command line.
package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"jobd/internal/actor"
	"jobd/internal/config"
	"jobd/internal/job"
	"jobd/internal/plaintext"
)

// The exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
	// exitRefused is EX_TEMPFAIL: a lock or a limit said no.
	exitRefused = 75
)

// exitStatus ends a command with this code, and with nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// globals holds the flags that every command takes.
type globals struct {
	configPath string
	json       bool
	warned     bool // of a mistake in the configuration
}

// Run carries out a command line and returns its exit code.
func Run(args []string) int {
	root := NewRoot()
	root.SetArgs(args)
	// Cobra's errors have no type, but all of them come before a command starts.
	started := false
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		started = true
		if cmd.Name() != "serve" { // What the daemon does is not its user's action.
			cmd.SetContext(actor.With(cmd.Context(), actor.SystemUser()))
		}
	}

	cmd, err := root.ExecuteC()
	if err == nil {
		return exitDone
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	printMessage(zap.ErrorLevel, strings.TrimSpace(err.Error()))
	if !started {
		fmt.Fprintf(os.Stderr, "Usage: %s\nSee `%s --help`.\n", cmd.UseLine(), cmd.CommandPath())
		return exitUsage
	}
	if errors.As(err, new(usageError)) || errors.As(err, new(*config.Error)) {
		return exitUsage
	}
	return exitFailed
}

// NewRoot is the tree of commands, from which the man pages are made too.
func NewRoot() *cobra.Command {
	g := &globals{}
	root := &cobra.Command{
		Use:   "jobd",
		Short: "A background job server for any language, on Redis",
		Example: `  jobd init
  jobd serve
  jobd enqueue default '{"name":"Ada"}' --type greet --wait
  jobd stats`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("jobd {{.Version}}\n")
	flags := root.PersistentFlags()
	flags.StringVarP(&g.configPath, "config", "c", "", "configuration `FILE` (default ./jobd.yaml, then /etc/jobd/jobd.yaml)")
	flags.BoolVar(&g.json, "json", false, "print JSON")
	settingFlag(flags, "redis", "Redis `URL`, or \"embedded\"")
	settingFlag(flags, "prefix", "`TEXT` that goes before every Redis key")
	root.AddCommand(newServe(g), newWork(g), newInit(g), newEnqueue(g), newStats(g), newTop(g), newDoctor(g), newDead(g), newCron(g), newCompletion(), newVersion(g))
	root.AddCommand(newJobs(g), newSignal(g), newQueue(g), newWorkers(g), newCache(g), newLock(g), newLimit(g), newEvents(g), newDashboard(g), newRedisURL(g))
	root.AddCommand(newCheck(g), newSchema())
	return root
}

// usageError is a mistake in what the user typed or supplied.
type usageError struct{ error }

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// queueArgs accepts a queue's name and up to extra more arguments; any number if extra is negative.
func queueArgs(extra int) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("name a queue; `jobd stats` lists them")
		}
		if extra >= 0 && len(args) > 1+extra {
			return fmt.Errorf("unexpected argument %q: put quotes around a value that has spaces", plaintext.Clip(args[1+extra], 40))
		}
		return job.CheckQueueName(args[0])
	}
}

// durationFlag reads a duration as jobs and the configuration write it.
type durationFlag struct{ time.Duration }

func (d *durationFlag) Set(text string) (err error) {
	d.Duration, err = job.ParseDuration(text)
	return err
}

func (d *durationFlag) String() string { return job.FormatDuration(d.Duration) }
func (d *durationFlag) Type() string   { return "duration" }

// settingNote is the annotation that ties a flag to a top-level setting.
const settingNote = "setting"

// settingFlag adds a flag that overrides a setting. Package config checks its value.
func settingFlag(flags *pflag.FlagSet, setting, usage string) {
	name := strings.ReplaceAll(setting, "_", "-")
	flags.String(name, "", usage)
	flags.Lookup(name).Annotations = map[string][]string{settingNote: {setting}}
}

// load reads the configuration, with the command's flags on top.
func (g *globals) load(cmd *cobra.Command, o config.Options) (*config.Config, error) {
	o.Path, o.Environ, o.Overrides = g.configPath, os.Environ(), map[string]string{}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		for _, setting := range f.Annotations[settingNote] {
			o.Overrides[setting] = f.Value.String()
		}
	})
	return config.Load(o)
}
