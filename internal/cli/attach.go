package cli

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"jobd/internal/child"
)

// terminalPause is how soon a command that was suspended is looked after.
const terminalPause = 50 * time.Millisecond

// endingSignals leaves out any that is ignored, as under nohup, so that it stays so for the command too.
func endingSignals() []os.Signal {
	return slices.DeleteFunc([]os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM}, signal.Ignored)
}

// catchSignals collects the signals that runAttached acts on.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, append(endingSignals(), unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH, unix.SIGCHLD)...)
	return signals
}

// runAttached runs a command on jobd's own stdio, environment and terminal, and
// passes signals on to it. It stops the command and its descendants when ctx ends.
func runAttached(ctx context.Context, argv []string, signals <-chan os.Signal, grace time.Duration) (child.Exit, error) {
	supervisor, err := child.NewSupervisor(zap.NewNop())
	if err != nil {
		return child.Exit{}, err
	}
	defer supervisor.Close()
	p, err := supervisor.Start(child.Spec{Argv: argv, Env: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	if err != nil {
		return child.Exit{}, err
	}
	// A suspended jobd could not stop the command in time. This follows the start, or the command would inherit it.
	signal.Ignore(unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)

	// In a pipeline the terminal may be a pager's, so there the command gets it
	// only once it has been suspended for trying to use it.
	tty := openTerminal(p.Pid())
	defer tty.close()
	if isTerminal(os.Stdin) && stdoutIsTerminal() {
		tty.lend()
	}

	exited := make(chan child.Exit, 1)
	go func() { exited <- p.Wait() }()
	var suspended <-chan time.Time
	for stop := ctx.Done(); ; {
		select {
		case exit := <-exited:
			return exit, nil
		case <-stop:
			p.Stop(grace)
			stop = nil
		case <-suspended:
			if !tty.lend() {
				suspended = time.After(terminalPause) // until the shell brings jobd to the foreground
			}
		case sig := <-signals:
			if sig == unix.SIGCHLD { // if it is for an exit, that comes first
				suspended = time.After(terminalPause)
				continue
			}
			_ = unix.Kill(-p.Pid(), sig.(syscall.Signal))
			_ = unix.Kill(-p.Pid(), unix.SIGCONT) // a suspended process cannot act on it
		}
	}
}

// terminal lends jobd's controlling terminal, if it has one, to a process group.
type terminal struct {
	fd    int // negative if there is none
	group int
	lent  bool
}

func openTerminal(group int) *terminal {
	fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		fd = -1
	}
	return &terminal{fd: fd, group: group}
}

// lend puts the group in the foreground and resumes it. It reports false while
// the terminal is another job's.
func (t *terminal) lend() bool {
	foreground, err := unix.IoctlGetInt(t.fd, unix.TIOCGPGRP)
	switch {
	case err != nil:
		return true
	case foreground == syscall.Getpgrp():
		t.lent = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, t.group) == nil
	case foreground != t.group:
		return false
	}
	_ = unix.Kill(-t.group, unix.SIGCONT)
	return true
}

func (t *terminal) close() {
	if t.lent {
		_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, syscall.Getpgrp())
	}
	if t.fd >= 0 {
		_ = unix.Close(t.fd)
	}
}
