package command

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/child"
	"jobd/internal/handler"
	"jobd/internal/handler/handlertest"
	"jobd/internal/job"
)

func TestMain(m *testing.M) {
	if !child.RunGuardianIfAsked() {
		m.Run()
	}
}

func open(t testing.TB, dir string, argv ...string) (*Handler, *handlertest.Listener) {
	l := handlertest.NewListener()
	h := New(Options{
		Argv: argv, Dir: dir, Env: []string{"PATH=" + os.Getenv("PATH"), "JOBD_KEY=stale", "MODE=slow", "MODE=fast"},
		KillGrace: 50 * time.Millisecond, Supervisor: handlertest.Supervisor(t),
	}, l)
	t.Cleanup(h.Close)
	return h, l
}

func run(t *testing.T, script string, j *job.Job) handler.Result {
	h, l := open(t, t.TempDir(), "sh", "-c", script)
	return l.Run(t, h, j)
}

func TestPayloadAndVariables(t *testing.T) {
	t.Parallel()
	assert.Equal(t, handlertest.Payload, string(run(t, "cat", handlertest.Job(handlertest.Payload)).Value()))
	assert.Equal(t, "null\n", string(run(t, "cat", handlertest.Job("")).Output))

	j := handlertest.Job("1")
	j.Type, j.Attempts, j.Meta = "$(id) é", 2, map[string]string{"b": "\x00", "a": "1"}
	got := run(t, `printf '%s|' "$JOBD_ID" "$JOBD_REF" "$JOBD_QUEUE" "$JOBD_TYPE" "$JOBD_KEY" "$JOBD_ATTEMPT" "$JOBD_META" "$MODE" "$HOME"`, j)
	assert.Equal(t, `ref1|ref1|q|$(id) é||3|{"a":"1","b":"\u0000"}|fast||`, string(got.Output))
}

func TestRepeatSaysSo(t *testing.T) {
	t.Parallel()
	const script = `set -u; printf '[%s]' "$JOBD_REPEAT"`
	j := handlertest.Job("1")
	assert.Equal(t, "[]", string(run(t, script, j).Output))
	j.Started = true
	assert.Equal(t, "[true]", string(run(t, script, j).Output))
}

func TestLargeInputAndOutput(t *testing.T) {
	t.Parallel()
	j := handlertest.Job(`"` + strings.Repeat("x", 3<<20) + `"`)
	got := run(t, "cat", j)
	assert.True(t, got.Cut)
	assert.Len(t, got.Output, handler.MaxResult)
	assert.Equal(t, handler.Succeeded, run(t, "true", j).Status, "the input need not be read")
}

func TestOutcomes(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]handler.Result{
		`echo bad >&2; exit 65`:          {Status: handler.Rejected, Error: "exit status 65: bad"},
		`printf 'a\377b' >&2; exit 1`:    {Status: handler.Failed, Error: "exit status 1: a\uFFFDb"},
		`echo down >&2; exit 75`:         {Status: handler.Unavailable, Error: "exit status 75: down"},
		`kill -9 $$`:                     {Status: handler.Failed, Error: "signal: killed"},
		`./missing.sh "$JOBD_ID" 2>&1`:   {Status: handler.Unreachable, Error: "./missing.sh"},
		`exec no-such-tool && echo done`: {Status: handler.Unreachable, Error: "not found in PATH"},
		`chdir . && ./"$JOBD_ID"`:        {Status: handler.Failed, Error: "127"},
		`2>&1 ./"$JOBD_ID"`:              {Status: handler.Failed, Error: "127"},
		`exec -- ./"$JOBD_ID"`:           {Status: handler.Failed, Error: "127"},
		`exit 127`:                       {Status: handler.Failed, Error: "127"},
		`cd . && no-such-tool`:           {Status: handler.Failed, Error: "127"},
		`sh -c no-such-tool`:             {Status: handler.Failed, Error: "127"},
		`no-such; echo ran; no-such`:     {Status: handler.Failed, Error: "127"},
	} {
		got := run(t, script, handlertest.Job("1"))
		assert.Equal(t, want.Status, got.Status, script)
		assert.Contains(t, got.Error, want.Error, script)
	}
}

func TestProgramThatCannotStartIsUnreachable(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		text string
		mode os.FileMode
		hint string
	}{{"#!/bin/sh\n", 0o600, "chmod +x"}, {"#!/bin/sh\r\n", 0o700, "CRLF"}, {"\uFEFF#!/bin/sh\n", 0o700, "byte order mark"}} {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "job.sh"), []byte(c.text), c.mode))
		h, l := open(t, dir, "./job.sh")
		require.Eventually(t, func() bool { // another test's fork can leave the file busy for a moment
			got := l.Run(t, h, handlertest.Job("1"))
			return assert.Equal(t, handler.Unreachable, got.Status) && strings.Contains(got.Error, c.hint)
		}, time.Minute, time.Millisecond)
	}
}

func TestTextThatFitsNoVariableIsRejected(t *testing.T) {
	t.Parallel()
	for field, j := range map[string]*job.Job{
		`"id"`:   {ID: "a\x00b"},
		`"meta"`: {Meta: map[string]string{"a": strings.Repeat("x", 200<<10)}},
	} {
		got := run(t, "true", j)
		assert.Equal(t, handler.Rejected, got.Status)
		assert.Contains(t, got.Error, field)
	}
	assert.Equal(t, handler.Succeeded, run(t, "true", &job.Job{Key: strings.Repeat("x", maxVariable-len("JOBD_KEY="))}).Status)
}

func TestNoDescendantIsLeft(t *testing.T) {
	t.Parallel()
	got := run(t, `sleep 100 & printf $!`, handlertest.Job("1"))
	assert.Equal(t, handler.Succeeded, got.Status)
	assert.False(t, handlertest.Alive(t, string(got.Output)))

	dir := t.TempDir()
	h, l := open(t, dir, "sh", "-c", `trap "exit 0" TERM; (trap "" TERM; exec sleep 100) & echo $! > pid; wait`)
	task := l.Begin(t, h, handlertest.Job("1"))
	pid := handlertest.AwaitLine(t, dir, "pid")
	h.Stop(task, handler.Patient)
	assert.Equal(t, handler.Stopped, l.Next(t).Result.Status)
	assert.False(t, handlertest.Alive(t, pid))
}

func TestExample(t *testing.T) {
	t.Parallel()
	h, l := open(t, "../../../examples/workers", "./checksum.sh")
	assert.JSONEq(t, `{"crc":930766865,"bytes":9}`, string(l.Run(t, h, handlertest.Job("123456789")).Value()))
	assert.Equal(t, handler.Rejected, l.Run(t, h, handlertest.Job("")).Status)
}

func BenchmarkTrue(b *testing.B) {
	h, l := open(b, "", "/usr/bin/true")
	l.Bench(b, h, 8)
}
