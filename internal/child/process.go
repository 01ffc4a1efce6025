package child

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"
)

// Spec says what to start.
type Spec struct {
	// Argv[0] is found as by LookPath.
	Argv []string
	Dir  string
	// Env is the whole environment; nothing is inherited.
	Env []string
	// A nil file is /dev/null. The files stay the caller's to close.
	Stdin, Stdout, Stderr *os.File
}

// Process is a child and its descendants.
type Process struct {
	supervisor *Supervisor
	pid        int
	pidfd      int // -1 where the system has none
	envTag     string
	reaped     chan struct{} // closed when the child itself has ended

	mu      sync.Mutex
	stopped chan struct{} // made by Stop, closed when the family has ended

	waitOnce sync.Once
	exit     Exit
}

// Exit is how a child ended.
type Exit struct {
	// Code is the exit status, or -1 after a signal.
	Code   int
	Signal syscall.Signal
	// Stopped says that Stop was called while the child ran.
	Stopped bool
}

func (e Exit) String() string {
	if e.Signal != 0 {
		return "signal: " + e.Signal.String()
	}
	return "exit status " + strconv.Itoa(e.Code)
}

// Start starts a child in a new process group. The caller must call Wait.
func (s *Supervisor) Start(spec Spec) (*Process, error) {
	if len(spec.Argv) == 0 {
		return nil, errors.New("no program to start")
	}
	path, err := LookPath(spec.Argv[0], spec.Dir, spec.Env)
	if err != nil {
		return nil, err
	}
	p := &Process{
		supervisor: s, pidfd: -1, reaped: make(chan struct{}),
		envTag: s.envTag + strconv.FormatUint(s.serial.Add(1), 10) + ".",
	}
	attr := &syscall.ProcAttr{
		Dir:   spec.Dir,
		Env:   append(slices.Clip(spec.Env), p.envTag),
		Files: []uintptr{cmp.Or(spec.Stdin, s.null).Fd(), cmp.Or(spec.Stdout, s.null).Fd(), cmp.Or(spec.Stderr, s.null).Fd()},
		Sys:   p.attributes(),
	}
	forked := make(chan error, 1)
	fork := func() {
		var err error
		if p.pid, err = syscall.ForkExec(path, spec.Argv, attr); err == nil {
			s.groups.set(p.pid, true)
		}
		forked <- err
	}
	select {
	case s.spawns <- fork:
		err = <-forked
	case <-s.closed:
		err = errors.New("jobd is shutting down")
	}
	runtime.KeepAlive(spec)
	if err != nil {
		return nil, fmt.Errorf("cannot start %q: %w%s", spec.Argv[0], err, startHint(err))
	}
	return p, nil
}

// startHint explains the errors that mislead, given that the program was found.
func startHint(err error) string {
	switch {
	case errors.Is(err, syscall.ENOEXEC):
		return "; a script needs a first line such as #!/bin/sh, with no byte order mark before it"
	case errors.Is(err, syscall.ENOENT):
		return "; check the working folder, the interpreter on its #! line, and that its lines end in LF and not CRLF"
	}
	return ""
}

// Pid is the child's id, and its group's.
func (p *Process) Pid() int { return p.pid }

// Stop sends TERM to the child and its descendants, and KILL to those left after
// the grace. It returns at once, and does nothing if the child has ended or is being stopped.
func (p *Process) Stop(grace time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.reaped:
	default:
		if p.stopped == nil {
			p.stopped = make(chan struct{})
			go p.terminate(grace)
		}
	}
}

func (p *Process) terminate(grace time.Duration) {
	defer close(p.stopped)
	all := family{group: p.pid, envTag: p.envTag}
	all.signal(syscall.SIGTERM)
	_ = syscall.Kill(-p.pid, syscall.SIGCONT) // a suspended process cannot act on TERM
	deadline := time.Now().Add(grace)
	select {
	case <-p.reaped:
		// A shell dies at once, while the program under it may need the grace.
		if all.signalUntilGone(0, deadline) {
			return
		}
	case <-time.After(grace):
	}
	p.kill(all)
}

func (p *Process) kill(f family) {
	if !f.signalUntilGone(syscall.SIGKILL, time.Now().Add(killPatience)) {
		p.supervisor.log.Warn("a child's descendant is still there after KILL", zap.Int("group", p.pid))
	}
}

// Wait returns when the child has ended and its group is gone; whatever the child
// left running there is killed. Any number of goroutines may call it.
func (p *Process) Wait() Exit {
	p.waitOnce.Do(p.wait)
	return p.exit
}

func (p *Process) wait() {
	status, err := p.reap()
	p.mu.Lock()
	close(p.reaped)
	stopped := p.stopped
	p.mu.Unlock()

	p.exit = Exit{Code: status.ExitStatus(), Stopped: stopped != nil}
	if err != nil {
		p.supervisor.log.Error("cannot learn how a child ended", zap.Int("pid", p.pid), zap.Error(err))
		p.exit.Code = -1
	} else if status.Signaled() {
		p.exit.Signal = status.Signal()
	}
	if stopped != nil {
		<-stopped
	}
	if syscall.Kill(-p.pid, 0) == nil {
		p.kill(family{group: p.pid})
		// As a container's first process, jobd inherits the orphans.
		for pid := 1; pid > 0; {
			pid, _ = syscall.Wait4(-p.pid, nil, syscall.WNOHANG, nil)
		}
	}
	p.supervisor.groups.set(p.pid, false)
}

func (p *Process) reapBlocking() (status syscall.WaitStatus, err error) {
	for {
		if _, err = syscall.Wait4(p.pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
			return status, err
		}
	}
}
