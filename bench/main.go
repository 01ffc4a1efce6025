// Command bench measures the jobd binary against its targets and its peers, and
// prints Markdown. docs/contributing/benchmark.md describes the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A row is one experiment. It reports its figures through the lab that it is given.
type row struct {
	name string
	run  func(*lab)
	// long rows average over many seconds by themselves, so they run in the first round only.
	long bool
}

var rows = []row{
	{name: "drain", run: drainRow},
	{name: "river", run: riverRow},
	{name: "sizes", run: sizesRow, long: true},
	{name: "cluster", run: clusterRow, long: true},
	{name: "http", run: httpRow},
	{name: "command", run: commandRow},
	{name: "libraries", run: librariesRow},
	{name: "workers", run: workersRow},
	{name: "remote", run: remoteRow},
	{name: "results", run: resultsRow, long: true},
	{name: "batches", run: batchesRow},
	{name: "tracing", run: tracingRow},
	{name: "keep", run: keepRow},
	{name: "limits", run: limitsRow},
	{name: "keys", run: keysRow, long: true},
	{name: "released", run: releasedRow, long: true},
	{name: "arrival", run: arrivalRow, long: true},
	{name: "fields", run: fieldsRow},
	{name: "locks", run: locksRow},
	{name: "waiters", run: waitersRow, long: true},
	{name: "outage", run: outageRow, long: true},
	{name: "queues", run: queuesRow, long: true},
	{name: "children", run: childrenRow},
	{name: "family", run: familyRow, long: true},
	{name: "steps", run: stepsRow},
	{name: "suspended", run: suspendedRow, long: true},
	{name: "latency", run: latencyRow},
	{name: "idle", run: idleRow, long: true},
	{name: "backlog", run: backlogRow, long: true},
	{name: "promote", run: promoteRow, long: true},
	{name: "large", run: largeRow, long: true},
	{name: "api", run: apiRow},
	{name: "startup", run: startupRow},
	{name: "pages", run: pagesRow, long: true},
	{name: "enqueue", run: enqueueRow, long: true},
	{name: "operate", run: operateRow, long: true},
	{name: "addresses", run: addressesRow, long: true},
	{name: "schedules", run: schedulesRow, long: true},
	{name: "slots", run: slotsRow},
	{name: "instances", run: instancesRow},
}

// roles are what this binary can be when the benchmark starts it as a child.
var roles = map[string]func(*ledger, []string) error{
	"worker": serveWorker, "parents": serveParents, "waits": serveWaits, "checkpoints": serveCheckpoints, "echo": serveEcho,
	"asynq": serveAsynq, "river": serveRiver, "loop": serveLoop, "library": serveLibrary, "saying": serveSaying, "retries": serveRetries,
}

func main() {
	run := benchmark
	if len(os.Args) > 2 && roles[os.Args[1]] != nil {
		run = playRole
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func playRole() error {
	done, err := openLedger(os.Args[2])
	if err != nil {
		return err
	}
	return roles[os.Args[1]](done, os.Args[3:])
}

func benchmark() (err error) {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	s := &session{}
	only := flag.String("only", strings.Join(names, ","), "the `rows` to run")
	rounds := flag.Int("rounds", 3, "how many times each short row runs")
	flag.Float64Var(&s.scale, "scale", 1, "multiplies job counts; the targets are set for 1")
	flag.StringVar(&s.jobd, "jobd", "../bin/jobd", "the `binary` to measure")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: choose rows like -only drain,http", flag.Arg(0))
	}
	if *rounds < 1 || !(s.scale > 0 && s.scale <= 10) {
		return fmt.Errorf("-rounds %d -scale %g: give at least one round, and a scale above 0 and up to 10", *rounds, s.scale)
	}
	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("-only: there is no row %q: choose from %s", name, strings.Join(names, ", "))
		}
	}
	if s.jobd, err = filepath.Abs(s.jobd); err != nil {
		return err
	}
	if s.self, err = os.Executable(); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	s.ctx = ctx

	var machine string
	if err := s.attempt(func(l *lab) { machine = describeMachine(l) }); err != nil {
		return err
	}
	began := time.Now()
	failed, interrupted := s.runRounds(chosen, *rounds)
	fmt.Printf("%s Rounds: %d. Scale: %g. Time: %s.\n", machine, *rounds, s.scale, time.Since(began).Round(time.Second))
	if interrupted != nil {
		fmt.Printf("These results are partial: %v.\n", interrupted)
	}
	s.report.print(os.Stdout)
	if interrupted != nil {
		return interrupted
	}
	if len(failed) > 0 {
		return fmt.Errorf("these rows did not finish correctly: %s", strings.Join(failed, ", "))
	}
	if missed := s.report.missed(); len(missed) > 0 {
		return fmt.Errorf("missed a required target: %s", strings.Join(missed, "; "))
	}
	return nil
}

// runRounds runs every chosen row before it repeats any, so an interruption costs rounds before it costs rows.
func (s *session) runRounds(chosen []string, rounds int) (failed []string, interrupted error) {
	for s.round = 0; s.round < rounds; s.round++ {
		for _, r := range rows {
			if !slices.Contains(chosen, r.name) || slices.Contains(failed, r.name) || r.long && s.round > 0 {
				continue
			}
			began := time.Now()
			if err := s.attempt(r.run); s.ctx.Err() != nil {
				return failed, fmt.Errorf("interrupted in round %d, at the row %s", s.round+1, r.name)
			} else if err != nil {
				failed = append(failed, r.name)
				fmt.Fprintf(os.Stderr, "%s FAILED: %v\n", r.name, err)
			}
			fmt.Fprintf(os.Stderr, "round %d: %s took %.1f s\n", s.round+1, r.name, time.Since(began).Seconds())
		}
	}
	return failed, nil
}
