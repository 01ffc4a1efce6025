// Package e2e tests the jobd binary from outside, on a real Redis.
//
// A test makes a world, says what the application does with a job (handle), starts
// instances (serve), pushes jobs, and reads the ledger of runs.
//
// A test that needs much time or much of the CPU is named TestSlow…, and `make test-slow` runs it.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"syscall"
	"testing"

	// Go's test cache cannot see what TestMain builds. This makes a change to jobd rerun the tests.
	_ "jobd/internal/cli"
)

var (
	binDir string // holds jobd and relay
	group  int    // the process group that ends with this process
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so one for each core is too few. The command line still wins.
	_ = flag.Set("test.parallel", "10")
	flag.Parse()
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	if binDir, err = os.MkdirTemp("", "jobd-e2e"); err != nil {
		return err
	}
	defer os.RemoveAll(binDir)
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	for pkg, race := range map[string]bool{"../../cmd/jobd": race, "./testdata/relay": false} {
		build := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-race=", race), "-o", binDir, pkg)
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", pkg, err, out)
		}
	}

	// A panic or a timeout skips the cleanups, but it does close this pipe.
	guard := exec.Command("sh", "-c", "trap '' HUP; cat; kill -s KILL 0")
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := guard.StdinPipe()
	if err != nil {
		return err
	}
	defer pipe.Close()
	if err := guard.Start(); err != nil {
		return err
	}
	group = guard.Process.Pid
	m.Run()
	return nil
}
