package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"jobd/internal/child"
	"jobd/internal/redistest"
)

func TestMain(m *testing.M) {
	if child.RunGuardianIfAsked() {
		return
	}
	testscript.Main(m, map[string]func(){"jobd": func() { os.Exit(Run(os.Args[1:])) }})
}

type serverKey struct{}

// TestScripts gives each script a private Redis in $JOBD_REDIS, and an unused port in $FREE_PORT.
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			t := env.T().(redistest.TB)
			server := redistest.Start(t)
			env.Values[serverKey{}] = server
			env.Setenv("JOBD_REDIS", server.URL)
			env.Setenv("JOBD_LISTEN", "127.0.0.1:"+strconv.Itoa(redistest.FreePort(t)))
			env.Setenv("FREE_PORT", strconv.Itoa(redistest.FreePort(t)))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "redis": callRedis, "until": until, "signal": signalLatest,
		},
	})
}

// exits CODE COMMAND... runs a command that must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// redis COMMAND... prints the reply of the script's Redis.
func callRedis(ts *testscript.TestScript, _ bool, args []string) {
	var command []any
	for _, arg := range args {
		command = append(command, arg)
	}
	reply, err := ts.Value(serverKey{}).(*redistest.Server).Client.Do(context.Background(), command...).Result()
	ts.Check(err)
	fmt.Fprintln(ts.Stdout(), reply)
}

// until PATTERN COMMAND... repeats a command until its stdout matches.
func until(ts *testscript.TestScript, _ bool, args []string) {
	want, deadline := regexp.MustCompile("(?m)"+args[0]), time.Now().Add(30*time.Second)
	for ts.Exec(args[1], args[2:]...) != nil || !want.MatchString(ts.ReadFile("stdout")) {
		if time.Now().After(deadline) {
			ts.Fatalf("no match for %s", args[0])
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// signal NAME signals the latest background command.
func signalLatest(ts *testscript.TestScript, _ bool, args []string) {
	running := ts.BackgroundCmds()
	ts.Check(running[len(running)-1].Process.Signal(unix.SignalNum("SIG" + args[0])))
}
