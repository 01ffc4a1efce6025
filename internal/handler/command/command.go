// Package command runs one process for each job.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"

	"jobd/internal/child"
	"jobd/internal/handler"
	"jobd/internal/handler/protocol"
)

const (
	exitPermanent   = 65 // EX_DATAERR
	exitUnavailable = 75 // EX_TEMPFAIL
	// maxVariable is Linux's bound on one NAME=value, applied on every system.
	maxVariable = 128<<10 - 1
	// smallText is an amount of job text that a usable environment has room for.
	smallText = 1 << 10
	// pipeRoom is what an empty pipe is sure to take without blocking.
	pipeRoom = 4 << 10
)

// Options configures a Handler.
type Options struct {
	// Argv is `sh -c STRING` for a command given as a string. A relative program starts at Dir.
	Argv []string
	Dir  string
	// Env is the whole environment but for the job's variables.
	Env []string
	// Envelope gives the command the whole job line, and reads its stdout as the lines of the protocol.
	Envelope bool
	// KillGrace is the time between TERM and KILL.
	KillGrace  time.Duration
	Supervisor *child.Supervisor
	Log        *zap.Logger
}

// Handler is the handler.Handler for a queue's command.
type Handler struct {
	*handler.Each
	opts Options
}

// New returns the handler. A missing program shows as Unreachable tasks, since it may yet appear.
func New(opts Options, l handler.Listener) *Handler {
	opts.Env = slices.Clip(child.Environ(opts.Env, handler.Variables()...))
	h := &Handler{opts: opts}
	h.Each = handler.NewEach(h.run, l)
	return h
}

func (h *Handler) run(ctx context.Context, task *handler.Task) handler.Result {
	envelope := handler.Envelope{Queue: task.Queue, Job: task.Job}
	variables, size, err := jobVariables(envelope)
	if err != nil {
		return handler.Failure(handler.Rejected, err.Error(), "")
	}
	process, pipes, err := h.opts.Supervisor.StartPiped(child.Spec{
		Argv: h.opts.Argv, Dir: h.opts.Dir, Env: append(h.opts.Env, variables...),
	})
	if errors.Is(err, syscall.E2BIG) && size > smallText {
		return handler.Failure(handler.Rejected, fmt.Sprintf(
			`the job's id, type, key and meta (%d bytes) do not fit in the environment: put long text under "payload"`, size), "")
	}
	if err != nil {
		return handler.Failure(handler.Unreachable, err.Error(), "")
	}
	defer pipes.Close()
	defer context.AfterFunc(ctx, func() { process.Stop(h.opts.KillGrace) })()

	var streams sync.WaitGroup
	var stdout protocol.Stream
	var stderr string
	streams.Go(func() { stdout = h.readStdout(ctx, task, process, pipes.Stdout) })
	streams.Go(func() { stderr = handler.ReadError(pipes.Stderr) })
	switch payload := envelope.Payload(); {
	case h.opts.Envelope:
		streams.Go(func() { feed(pipes, envelope.AppendLine(nil, protocol.OnlySeq)) })
	case len(payload) < pipeRoom:
		feed(pipes, slices.Concat(payload, newline))
	default:
		streams.Go(func() { feed(pipes, payload, newline) })
	}
	exit := process.Wait()
	pipes.Finish()
	streams.Wait()

	switch {
	case stdout.Verdict.Status != 0:
		return stdout.Verdict
	case exit.Stopped, stdout.Late:
		return handler.Failure(handler.Stopped, "", stderr)
	case exit.Code == 0:
		return stdout.Success()
	case exit.Code == exitPermanent:
		return handler.Failure(handler.Rejected, exit.String(), stderr)
	case exit.Code == exitUnavailable:
		return handler.Failure(handler.Unavailable, exit.String(), stderr)
	}
	if err := h.neverRan(exit); err != nil {
		return handler.Failure(handler.Unreachable, err.Error(), "")
	}
	return handler.Failure(handler.Failed, exit.String(), stderr)
}

// readStdout ends the command at a bad line. One that has answered is left to exit.
func (h *Handler) readStdout(ctx context.Context, task *handler.Task, process *child.Process, r io.Reader) (stdout protocol.Stream) {
	if !h.opts.Envelope {
		stdout.Output, _ = handler.ReadResult(r)
		return stdout
	}
	stdout, _ = protocol.ReadStream(ctx, r, task.Reporter, func(faulty bool) {
		if faulty {
			process.Stop(h.opts.KillGrace)
		}
	})
	return stdout
}

var newline = []byte("\n")

// feed ignores errors, since a command need not read its input.
func feed(pipes *child.Pipes, parts ...[]byte) {
	for _, part := range parts {
		_, _ = pipes.Stdin.Write(part)
	}
	_ = pipes.Stdin.Close()
}

// jobVariables returns the job's environment entries and their total size. A field that
// the envelope lacks is set and empty, so that a script under `set -u` can read it.
func jobVariables(envelope handler.Envelope) (entries []string, size int, err error) {
	entries = make([]string, len(handler.Fields))
	for i, field := range handler.Fields {
		value, _ := field.Value(envelope)
		if strings.Contains(value, "\x00") {
			return nil, 0, fmt.Errorf(
				`the job's %q has a NUL character, which an environment variable cannot hold: remove it, or put the text under "payload"`, field.Name)
		}
		if room := maxVariable - len(field.Variable) - len("="); len(value) > room {
			return nil, 0, fmt.Errorf(
				`the job's %q is %d bytes, and its environment variable holds %d: put long text under "payload"`, field.Name, len(value), room)
		}
		entries[i] = field.Variable + "=" + value
		size += len(entries[i])
	}
	return entries, size, nil
}
