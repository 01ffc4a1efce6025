// Runtests is `go test` with a list of the skipped tests at its end, which go test shows only under -v.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

func main() {
	cmd := exec.Command("go", append([]string{"test", "-json"}, os.Args[1:]...)...)
	r := &report{out: os.Stdout, output: map[test][]string{}, skipped: map[string][]string{}}
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		err = r.read(events)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "runtests:", err)
		os.Exit(1)
	}
	_ = cmd.Wait() // go test has said what failed
	r.listSkipped()
	os.Exit(cmd.ProcessState.ExitCode())
}

// test names a test, or without Test a package.
type test struct{ Package, Test string }

// event is a line of `go doc test2json`.
type event struct {
	test
	Action, Output string
}

type report struct {
	out     io.Writer
	output  map[test][]string   // held back until its test or package ends
	skipped map[string][]string // tests by reason
}

var (
	progress = regexp.MustCompile(`^(=== (RUN|PAUSE|CONT|NAME)|\s*--- SKIP: )`)
	position = regexp.MustCompile(`^\s+\S+\.go:\d+: `)
)

func (r *report) read(events io.Reader) error {
	for decoder := json.NewDecoder(events); decoder.More(); {
		var e event
		if err := decoder.Decode(&e); err != nil {
			return fmt.Errorf("read the output of go test: %w", err)
		}
		switch e.Action {
		case "build-output":
			fmt.Fprint(r.out, e.Output)
		case "output":
			if !progress.MatchString(e.Output) {
				r.output[e.test] = append(r.output[e.test], e.Output)
			}
		case "pass", "skip", "fail":
			r.end(e)
		}
	}
	return nil
}

func (r *report) end(e event) {
	lines := r.output[e.test]
	delete(r.output, e.test)
	switch {
	case e.Action == "fail":
		// A timeout or a crash leaves its story with a test that never ends.
		for t, unfinished := range r.output {
			if e.Test == "" && t.Package == e.Package {
				fmt.Fprint(r.out, strings.Join(unfinished, ""))
			}
		}
		fmt.Fprint(r.out, strings.Join(lines, ""))
	case slices.Contains(lines, "WARNING: DATA RACE\n"):
		// The report goes to whichever test printed last, which need not be one that fails.
		fmt.Fprint(r.out, strings.Join(lines, ""))
	case e.Test == "" && len(lines) > 0:
		fmt.Fprint(r.out, lines[len(lines)-1]) // "ok", or "no test files"
	case e.Action == "skip":
		reason := "no reason given"
		for _, line := range lines {
			if position.MatchString(line) {
				reason = strings.TrimSpace(position.ReplaceAllString(line, ""))
			}
		}
		r.skipped[reason] = append(r.skipped[reason], e.Package+" "+e.Test)
	}
}

func (r *report) listSkipped() {
	if len(r.skipped) == 0 {
		fmt.Fprintln(r.out, "\nNo test was skipped.")
	}
	for _, reason := range slices.Sorted(maps.Keys(r.skipped)) {
		slices.Sort(r.skipped[reason])
		fmt.Fprintf(r.out, "\nSkipped: %s\n    %s\n", reason, strings.Join(r.skipped[reason], "\n    "))
	}
}
