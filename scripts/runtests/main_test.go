package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOutputAndExitStatus(t *testing.T) {
	runtests := filepath.Join(t.TempDir(), "runtests")
	out, err := exec.Command("go", "build", "-buildvcs=false", "-o", runtests, ".").CombinedOutput()
	require.NoError(t, err, "%s", out)

	for name, c := range map[string]struct {
		body, want string
		status     int
	}{
		"pass":         {`t.Log("noise")`, `^ok  \tm\t\S+\n\nNo test was skipped.\n$`, 0},
		"skip":         {`t.Log("noise"); t.Skip("no php")`, `^ok  \tm\t\S+\n\nSkipped: no php\n    m TestIt\n$`, 0},
		"failure":      {`t.Error("wrong")`, `(?s)wrong\n--- FAIL: TestIt.*FAIL\tm`, 1},
		"race report":  {`os.Stdout.WriteString("WARNING: DATA RACE\nits stack\n")`, `DATA RACE\nits stack\n`, 0},
		"sudden exit":  {`t.Log("last words"); os.Exit(3)`, `(?s)last words.*FAIL\tm`, 1},
		"broken build": {`nothing()`, `(?s)undefined: nothing.*build failed`, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(runtests, "-vet=off", "./...")
			cmd.Dir = t.TempDir()
			source := `package m; import ("os"; "testing"); var _ = os.Exit; func TestIt(t *testing.T) {` + c.body + `}`
			require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, "m_test.go"), []byte(source), 0o600))
			require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, "go.mod"), []byte("module m\n"), 0o600))
			out, _ := cmd.CombinedOutput()
			assert.Regexp(t, c.want, string(out))
			assert.Equal(t, c.status, cmd.ProcessState.ExitCode())
		})
	}
}
