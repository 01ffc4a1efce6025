package handlertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Need skips the test if a program is missing, but fails it in CI.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			missing(t, program)
		}
	}
}

// NeedLibrary is Need for an interpreter's library, which the probe command loads with env added.
// It returns the first interpreter on PATH that has it, since a version manager's often hides the system's.
func NeedLibrary(t testing.TB, library string, env []string, probe ...string) string {
	t.Helper()
	Need(t, probe[0])
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		cmd := exec.CommandContext(t.Context(), filepath.Join(dir, probe[0]), probe[1:]...)
		cmd.Env = append(os.Environ(), env...)
		if cmd.Run() == nil {
			return cmd.Path
		}
	}
	missing(t, library+" for "+probe[0])
	return ""
}

func missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed, and with CI set no test may skip for that: run `sh scripts/setup.sh all`", what)
	}
	t.Skipf("%s is not installed", what)
}
