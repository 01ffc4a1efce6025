package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"jobd/internal/config"
	"jobd/internal/daemon"
	"jobd/internal/doctor"
	"jobd/internal/embedded"
	"jobd/internal/job"
	"jobd/internal/plaintext"
	"jobd/internal/store"
	"jobd/internal/store/redisconn"
)

// diagnosis is what doctor prints, in the shape of its JSON.
type diagnosis struct {
	Redis    string           `json:"redis"`
	Errors   int              `json:"errors"`
	Warnings int              `json:"warnings"`
	Findings []doctor.Finding `json:"findings"`
}

func newDoctor(g *globals) *cobra.Command {
	var scanTime string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the configuration and Redis, with a fix for each finding",
		Long: `Check the configuration and Redis, with a fix for each finding.

It changes nothing and runs no handler. It exits 1 if it finds an error, and 0 if
it finds only warnings.`,
		Example: `  jobd doctor
  jobd doctor --json | jq '.findings[] | select(.level != "ok")'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			limit, err := job.ParseDuration(scanTime)
			if err != nil || limit <= 0 {
				return usagef("--scan-time %q is not a positive duration: write it like 30s", scanTime)
			}
			cfg, err := g.load(cmd, config.Options{})
			if err != nil {
				return err
			}
			d, err := diagnose(cmd.Context(), cfg, limit)
			if err != nil {
				return err
			}
			if g.json {
				err = printJSON(d)
			} else {
				err = d.print()
			}
			if err == nil && d.Errors > 0 {
				return fmt.Errorf("doctor found %s", plaintext.Count(d.Errors, "error"))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&scanTime, "scan-time", "5s", "longest `DURATION` to spend looking for stray lists")
	return cmd
}

func diagnose(ctx context.Context, cfg *config.Config, scanTime time.Duration) (diagnosis, error) {
	d := diagnosis{Redis: cfg.Redis, Findings: slices.Concat(checkSettings(cfg), []doctor.Finding{daemon.CheckFiles(cfg)}, checkPrograms(ctx, cfg))}
	switch target, err := daemon.Target(cfg); {
	case err == nil:
		redisconn.SetLogger(zap.NewNop())
		db := daemon.OpenStore(target, cfg)
		defer db.Close()
		d.Redis, d.Findings = target.String(), append(d.Findings, checkStore(ctx, db, cfg, scanTime)...)
	case cfg.Redis == config.RedisEmbedded:
		d.Findings = append(d.Findings, doctor.Unusable(err))
	default:
		return diagnosis{}, usageError{err}
	}
	d.Errors, d.Warnings = doctor.Count(d.Findings, doctor.Error), doctor.Count(d.Findings, doctor.Warning)
	return d, nil
}

func checkSettings(cfg *config.Config) []doctor.Finding {
	found := []doctor.Finding{doctor.Config(cfg.Path, len(cfg.Queues)+len(cfg.Cron)+len(cfg.Triggers))}
	found = append(found, daemon.NameChecks(cfg)...)
	if cfg.ListenTLS.Certificate != nil {
		found = append(found, doctor.Certificate(cfg.ListenTLS.Certificate.Leaf, time.Now()))
	}
	return found
}

func checkPrograms(ctx context.Context, cfg *config.Config) (found []doctor.Finding) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Queues)) {
		q := cfg.Queues[name]
		if argv := slices.Concat(q.Command, q.Process); len(argv) > 0 {
			found = append(found, doctor.Handler(ctx, doctor.Program{Queue: name, Argv: argv, Dir: cfg.Dir, Env: cfg.ChildEnv(q)}))
		}
	}
	return found
}

func checkStore(ctx context.Context, db *store.Store, cfg *config.Config, scanTime time.Duration) []doctor.Finding {
	quick, cancel := context.WithTimeout(ctx, 2*connectTimeout)
	defer cancel()
	if cfg.Redis == config.RedisEmbedded {
		if err := embedded.Verify(quick, db.Client(), cfg.Embedded.Dir); errors.Is(err, embedded.ErrForeign) || errors.As(err, new(*embedded.AccessError)) {
			return []doctor.Finding{doctor.Unusable(err)}
		} else if err != nil {
			return []doctor.Finding{doctor.EmbeddedDown()}
		}
	}
	found := doctor.Redis(quick, db, daemon.RedisChecks(cfg))
	if slices.ContainsFunc(found, doctor.Finding.NoPrimary) {
		return found
	}
	// A version key of the wrong type is for the next checks to explain.
	if err := db.Check(quick); err != nil && !store.WrongType(err) {
		return append(found, doctor.Unusable(err))
	}
	found = append(found, doctor.Commands(quick, db))
	found = append(found, doctor.RunningHandlers(quick, db)...)
	slow, cancel := context.WithTimeout(ctx, scanTime+10*connectTimeout)
	defer cancel()
	return append(found, doctor.Keys(slow, db, doctor.KeysOptions{Queues: slices.Collect(maps.Keys(cfg.Queues)), ScanTime: scanTime})...)
}

func (d diagnosis) print() error {
	return printf("Redis: %s\n\n%s\n%s, %s", d.Redis, findingLines(d.Findings), plaintext.Count(d.Errors, "error"), plaintext.Count(d.Warnings, "warning"))
}

func findingLines(findings []doctor.Finding) string {
	var b strings.Builder
	for _, f := range findings {
		if f.Subject != "" {
			f.Message = f.Subject + ": " + f.Message
		}
		fmt.Fprintf(&b, "%-8s %-12s %s\n", f.Level, f.Check, printable(f.Message, ""))
		if f.Fix != "" {
			fmt.Fprintf(&b, "%21s fix: %s\n", "", printable(f.Fix, ""))
		}
	}
	return b.String()
}
