package child_test

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"jobd/internal/child"
	"jobd/internal/handler/handlertest"
)

func TestMain(m *testing.M) {
	if child.RunGuardianIfAsked() {
		return
	}
	if script := os.Getenv("TEST_DAEMON_SCRIPT"); script != "" {
		runDaemon(script)
		return
	}
	m.Run()
}

// runDaemon plays jobd, to be killed.
func runDaemon(script string) {
	s, err := child.NewSupervisor(zap.NewNop())
	if err != nil {
		panic(err)
	}
	p, err := s.Start(shell(script, ""))
	if err != nil {
		panic(err)
	}
	p.Wait()
}

func shell(script, dir string) child.Spec {
	return child.Spec{Argv: []string{"sh", "-c", script}, Dir: dir, Env: []string{"PATH=" + os.Getenv("PATH")}}
}

// descendants is a script whose descendants each write their pid to the named file.
func descendants(t *testing.T) (script string, files []string) {
	script, files = `sleep 100 & echo $! > member; `, []string{"member"}
	if runtime.GOOS == "linux" {
		handlertest.Need(t, "setsid")
		script, files = script+`(setsid sh -c 'echo $$ > stray; exec sleep 100' &); `, append(files, "stray")
	}
	return script + "wait", files
}

func TestStopKillsEveryDescendantThatIgnoresTerm(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script, files := descendants(t)
	p, err := handlertest.Supervisor(t).Start(shell(`trap "" TERM; `+script, dir))
	require.NoError(t, err)
	for _, file := range files {
		require.True(t, handlertest.Alive(t, handlertest.AwaitLine(t, dir, file)))
	}
	p.Stop(50 * time.Millisecond)
	assert.Equal(t, child.Exit{Code: -1, Signal: syscall.SIGKILL, Stopped: true}, p.Wait())
	for _, file := range files {
		assert.False(t, handlertest.Alive(t, handlertest.AwaitLine(t, dir, file)), file)
	}
}

// During an exec a process shows no environment, and so no envTag.
func TestStopFindsAStrayInTheMiddleOfAnExec(t *testing.T) {
	t.Parallel()
	handlertest.Need(t, "setsid")
	supervisor := handlertest.Supervisor(t)
	for range 15 {
		dir := t.TempDir()
		again := `[ "$1" -lt 20000 ] && exec sh again $(($1 + 1))`
		require.NoError(t, os.WriteFile(filepath.Join(dir, "again"), []byte(again), 0o600))
		p, err := supervisor.Start(shell(`setsid sh -c 'echo $$ > stray; exec sh again 0' & wait`, dir))
		require.NoError(t, err)
		stray := handlertest.AwaitLine(t, dir, "stray")
		p.Stop(time.Second)
		p.Wait()
		require.False(t, handlertest.Alive(t, stray))
	}
}

func TestDescendantGetsTheGraceAfterItsShellDies(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p, err := handlertest.Supervisor(t).Start(shell(
		`sh -c 'trap "sleep 0.2; echo > tidy; exit" TERM; echo > up; while :; do sleep 0.05; done' & wait`, dir))
	require.NoError(t, err)
	handlertest.AwaitLine(t, dir, "up")
	p.Stop(time.Hour)
	assert.Equal(t, syscall.SIGTERM, p.Wait().Signal)
	assert.FileExists(t, filepath.Join(dir, "tidy"))
}

func TestAStrayHoldsUpNoOutputAndEndsWithTheSupervisor(t *testing.T) {
	t.Parallel()
	handlertest.Need(t, "setsid")
	dir := t.TempDir()
	supervisor := handlertest.Supervisor(t)
	p, pipes, err := supervisor.StartPiped(shell(
		`setsid sh -c 'echo $$ > stray; exec sleep 100' & until [ -s stray ]; do sleep 0.01; done; echo out`, dir))
	require.NoError(t, err)
	defer pipes.Close()
	require.Equal(t, child.Exit{}, p.Wait())
	stray := handlertest.AwaitLine(t, dir, "stray")
	pipes.Finish()
	out, err := io.ReadAll(pipes.Stdout)
	require.NoError(t, err)
	assert.Equal(t, "out\n", string(out))
	assert.True(t, handlertest.Alive(t, stray))
	supervisor.Close()
	assert.False(t, handlertest.Alive(t, stray))
}

func kill(t *testing.T, pid string) {
	n, err := strconv.Atoi(pid)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(n, syscall.SIGKILL))
}

func TestGuardian(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(t *testing.T, daemon int){
		"kill -9":           func(t *testing.T, daemon int) { kill(t, strconv.Itoa(daemon)) },
		"TERM to the group": func(t *testing.T, daemon int) { require.NoError(t, syscall.Kill(-daemon, syscall.SIGTERM)) },
		"kill -9 after the guardian's own": func(t *testing.T, daemon int) {
			handlertest.Need(t, "pgrep")
			guardian := func() string {
				out, _ := exec.CommandContext(t.Context(), "pgrep", "-P", strconv.Itoa(daemon), "-f", "jobd-guardian").Output()
				return strings.TrimSpace(string(out))
			}
			first := guardian()
			kill(t, first)
			require.Eventually(t, func() bool { next := guardian(); return next != "" && next != first }, time.Minute, 50*time.Millisecond)
			kill(t, strconv.Itoa(daemon))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			script, files := descendants(t)
			self, err := os.Executable()
			require.NoError(t, err)
			daemon := exec.CommandContext(t.Context(), self)
			daemon.Dir = t.TempDir()
			// With no environment, only its group gives this one away.
			daemon.Env = append(os.Environ(), "TEST_DAEMON_SCRIPT=env -i sleep 100 & echo $! > bare; "+script)
			daemon.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			require.NoError(t, daemon.Start())
			var pids []string
			for _, file := range append(files, "bare") {
				pids = append(pids, handlertest.AwaitLine(t, daemon.Dir, file))
			}
			end(t, daemon.Process.Pid)
			require.Error(t, daemon.Wait())
			for _, pid := range pids {
				assert.Eventually(t, func() bool { return !handlertest.Alive(t, pid) }, time.Minute, 20*time.Millisecond)
			}
		})
	}
}
