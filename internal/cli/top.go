package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/plaintext"
	"jobd/internal/queue"
	"jobd/internal/ranking"
)

func newTop(g *globals) *cobra.Command {
	var query ranking.Query
	var day string
	cmd := &cobra.Command{
		Use:   "top QUEUE",
		Short: "Show a day's slowest jobs, percentiles, and busiest keys and types",
		Example: `  jobd top emails
  jobd top emails --day yesterday --limit 25
  jobd top emails --key acme`,
		Args:              queueArgs(0),
		ValidArgsFunction: g.completeQueue,
		RunE: func(cmd *cobra.Command, args []string) error {
			if query.Limit < 1 || query.Limit > ranking.MaxKeys {
				return usagef("--limit is %d: use 1 to %d", query.Limit, ranking.MaxKeys)
			}
			for _, flag := range []string{"key", "type"} {
				if f := cmd.Flags().Lookup(flag); f.Changed && f.Value.String() == "" {
					return usagef("--%s is empty: name one, or leave the flag out", flag)
				}
			}
			db, _, err := g.connect(cmd)
			if err != nil {
				return err
			}
			defer db.Close()
			if query.Day, err = ranking.ParseDay(day, db.Now()); err != nil {
				return usagef("--day: %w", err)
			}
			r, err := ranking.Read(cmd.Context(), queue.New(db, args[0]), query)
			if err != nil {
				return err
			}
			if g.json {
				return printJSON(r)
			}
			return printTop(r)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&day, "day", "today", "the `DAY` in UTC: today, yesterday or YYYY-MM-DD")
	flags.StringVar(&query.Key, "key", "", "show the rank of this `KEY`")
	flags.StringVar(&query.Type, "type", "", "show the rank of this `TYPE`")
	flags.IntVar(&query.Limit, "limit", ranking.DefaultLimit, "show `N` rows in each list")
	return cmd
}

func printTop(r *ranking.Report) error {
	if r.Jobs == 0 {
		return printf("No job ran in queue %s on %s (UTC).\n"+
			"A job shows here about a second after it ends. Try another --day, or check the queue's name with `jobd stats`.", r.Queue, r.Day)
	}
	p := r.Percentiles
	parts := []string{fmt.Sprintf("Queue %s on %s (UTC): %s in %s\nRun time, within %g%%: p50 %s, p95 %s, p99 %s\n",
		r.Queue, r.Day, plaintext.Count(int(r.Jobs), "job"), runTime(r.Seconds), 100*p.RelativeError, runTime(p.P50), runTime(p.P95), runTime(p.P99))}
	lookup := r.Keys.ByJobs.Match != nil || r.Types.ByJobs.Match != nil
	if !lookup {
		slowest := table{{"SLOWEST", "ID", "TYPE", "KEY", "OUTCOME", "ENDED"}}
		for _, run := range r.Slowest {
			slowest.add(runTime(run.Seconds), run.ID, run.Type, run.Key, string(run.Outcome), run.At.Format(time.TimeOnly))
		}
		parts = append(parts, slowest.or(""))
	}
	jobs := func(n float64) string { return strconv.FormatFloat(n, 'f', 0, 64) }
	add := func(noun string, b ranking.Boards) {
		switch {
		case lookup && b.ByJobs.Match == nil:
		case !lookup && b.ByJobs.Ranked == 0:
			parts = append(parts, "No job had a "+noun+".\n")
		default:
			parts = append(parts, leaderboard(b.ByJobs, noun, "JOBS", jobs), leaderboard(b.ByTime, noun, "TIME", runTime))
		}
	}
	add("key", r.Keys)
	add("type", r.Types)
	return printData(strings.Join(parts, "\n"))
}

// leaderboard shows the name that was asked about, or else the leaders.
func leaderboard(b ranking.Board, noun, measure string, format func(float64) string) string {
	standings := b.Top
	if b.Match != nil {
		standings = []ranking.Standing{*b.Match}
	}
	t := table{{"RANK", strings.ToUpper(noun), measure}}
	for _, s := range standings {
		rank, value := strconv.Itoa(s.Rank), format(s.Value)
		if s.Rank == 0 {
			rank = "none"
		} else if b.Approximate {
			rank = "~" + rank
		}
		if most := format(s.AtMost); most != value {
			value += " to " + most
		}
		t.add(rank, s.Name, value)
	}
	if b.Approximate {
		return t.or("") + fmt.Sprintf("Approximate: there were more than %d %ss. One without a rank has at most %s.\n", b.Ranked, noun, format(b.UnrankedAtMost))
	}
	return t.or("")
}

// runTime keeps three digits of a short time, and the seconds of a long one.
func runTime(seconds float64) string {
	if seconds >= 1000*3600 { // a fleet's total can be more than a Duration holds
		return fmt.Sprintf("%.0fh", seconds/3600)
	}
	d, unit := time.Duration(math.Round(seconds*1e9)), time.Nanosecond
	for unit < time.Second && d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}
