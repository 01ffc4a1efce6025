package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"jobd/internal/config"
	"jobd/internal/doctor"
	"jobd/internal/job"
	"jobd/internal/plaintext"
)

// verdict is what check prints, in the shape of its JSON.
type verdict struct {
	OK       bool             `json:"ok"`
	File     string           `json:"file"`
	Line     int              `json:"line,omitempty"` // of a mistake that keeps the file from loading
	Errors   int              `json:"errors"`
	Warnings int              `json:"warnings"`
	Skipped  int              `json:"skipped"`
	Findings []doctor.Finding `json:"findings"`
}

type checkFlags struct {
	skip   []string
	strict bool
}

func newCheck(g *globals) *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check a configuration, with no Redis",
		Long: `Check a configuration as serve would read it, and that its programs are there.
It contacts nothing, writes nothing and starts no handler.

It exits 0 if the configuration is fine or has only warnings, 2 if serve would
refuse it, and 1 for any other error, such as a missing program.

Where the secrets are absent, as in CI, --skip secrets lists their variables and
files as skipped, and checks the rest. --skip programs does not look for programs.`,
		Example: `  jobd check
  jobd check deploy/jobd.yaml --skip secrets,programs --strict
  jobd check && systemctl reload jobd`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, what := range f.skip {
				if what != "secrets" && what != "programs" {
					return usagef("--skip %q is not something to skip: use secrets, programs or both", plaintext.Clip(what, 40))
				}
			}
			if len(args) == 1 {
				if g.configPath != "" || args[0] == "" {
					return usagef("name one file, as the argument or with -c")
				}
				g.configPath = args[0]
			}
			return f.run(cmd, g)
		},
	}
	cmd.Flags().StringSliceVar(&f.skip, "skip", nil, "`WHAT` this machine may lack: secrets, programs or both")
	cmd.Flags().BoolVar(&f.strict, "strict", false, "exit 1 on a warning too")
	return cmd
}

func (f checkFlags) run(cmd *cobra.Command, g *globals) error {
	cfg, err := g.loadServable(cmd, config.Options{SkipAbsentSecrets: slices.Contains(f.skip, "secrets")})
	if err != nil {
		return refuseConfig(g, err)
	}
	found := checkOffline(cmd.Context(), cfg, !slices.Contains(f.skip, "programs"))
	v := verdict{
		File: cfg.Path, Findings: found,
		Errors: doctor.Count(found, doctor.Error), Warnings: doctor.Count(found, doctor.Warning), Skipped: doctor.Count(found, doctor.Skipped),
	}
	v.OK = v.Errors == 0 && (v.Warnings == 0 || !f.strict)
	summary := fmt.Sprintf("%s, %s, %d skipped", plaintext.Count(v.Errors, "error"), plaintext.Count(v.Warnings, "warning"), v.Skipped)
	if g.json {
		err = printJSON(v)
	} else {
		err = printf("%s\n%s", findingLines(found), summary)
	}
	if err == nil && !v.OK {
		return exitStatus(exitFailed)
	}
	return err
}

// refuseConfig returns the reason why a configuration does not load. With --json, it also prints that as a finding.
func refuseConfig(g *globals, cause error) error {
	v := verdict{File: g.configPath, Errors: 1}
	finding := doctor.Finding{Check: doctor.CheckConfig, Level: doctor.Error, Message: cause.Error()}
	if mistake, ok := errors.AsType[*config.Error](cause); ok {
		v.File, v.Line = mistake.File, mistake.Line
		finding.Subject, finding.Fix = mistake.Setting, mistake.Fix
		finding.Message = (&config.Error{Value: mistake.Value, Problem: mistake.Problem}).Error()
		if mistake.Skippable {
			cause = fmt.Errorf("%w\nWhere secrets are absent on purpose, as in CI, add --skip secrets", cause)
		}
	}
	if v.Findings = []doctor.Finding{finding}; g.json {
		return errors.Join(cause, printJSON(v))
	}
	return cause
}

func checkOffline(ctx context.Context, cfg *config.Config, programs bool) []doctor.Finding {
	found := checkSettings(cfg)
	for _, absent := range cfg.Absent {
		found = append(found, doctor.Finding{Check: doctor.CheckSecret, Level: doctor.Skipped, Subject: absent.Setting, Message: absent.What + " is not available here"})
	}
	if !programs {
		found = append(found, doctor.Finding{Check: doctor.CheckHandler, Level: doctor.Skipped, Message: "programs are not looked for"})
	} else if found = append(found, checkPrograms(ctx, cfg)...); cfg.Redis == config.RedisEmbedded {
		found = append(found, doctor.EmbeddedServer())
	}

	queues := slices.Sorted(maps.Keys(cfg.Queues))
	sendsTo := func(setting, queue string) {
		if job.SimilarQueue(queue, queues) == "" { // Otherwise checkSettings has named it.
			found = append(found, doctor.NamedQueue(setting, queue, queues)...)
		}
	}
	for _, entry := range cfg.Cron {
		sendsTo("cron."+entry.Name, entry.Queue)
	}
	for i, trigger := range cfg.Triggers {
		sendsTo(fmt.Sprintf("triggers[%d]", i), trigger.Queue)
	}
	for i, token := range cfg.Tokens {
		for _, queue := range token.Queues {
			found = append(found, doctor.NamedQueue(fmt.Sprintf("tokens[%d]", i), queue, queues)...)
		}
	}
	return found
}
