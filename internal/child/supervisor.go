// Package child runs programs so that they can really be stopped. Each has its
// own process group, and a guardian process kills every group if jobd dies.
package child

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"

	"jobd/internal/sleep"
)

const (
	maxSpawners  = 8
	guardianRest = 200 * time.Millisecond // between restarts, should it keep dying
)

// Supervisor starts children and keeps their guardian running.
type Supervisor struct {
	log    *zap.Logger
	groups *groupTable
	null   *os.File
	// envTag is the start of an environment entry that every descendant inherits.
	// It finds those that have left their group.
	envTag string
	serial atomic.Uint64
	// toGuardian is the pipe to the present guardian.
	toGuardian atomic.Pointer[os.File]

	spawns    chan func()
	closed    chan struct{}
	closeOnce sync.Once
	wg        sync.WaitGroup
}

// NewSupervisor starts the guardian. The program must call RunGuardianIfAsked first in main.
func NewSupervisor(log *zap.Logger) (*Supervisor, error) {
	if os.Getenv(guardianVariable) != "" {
		// Otherwise each would-be guardian starts another, without end.
		return nil, fmt.Errorf("%s is set, but this process is no guardian: unset it", guardianVariable)
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	groups, err := newGroupTable()
	if err != nil {
		_ = null.Close()
		return nil, fmt.Errorf("make the table of child processes: %w", err)
	}
	s := &Supervisor{
		log: log, groups: groups, null: null,
		envTag: "JOBD_CHILD_" + rand.Text()[:12] + "=",
		spawns: make(chan func()),
		closed: make(chan struct{}),
	}
	guardian, err := s.startGuardian()
	if err != nil {
		groups.close()
		_ = null.Close()
		return nil, fmt.Errorf("start the guardian of child processes: %w", err)
	}
	s.wg.Go(func() { s.keepGuardian(guardian) })
	for range min(2*runtime.GOMAXPROCS(0), maxSpawners) {
		s.wg.Go(s.spawn)
	}
	return s, nil
}

// Close kills any child or descendant that is still running, and ends the guardian.
func (s *Supervisor) Close() {
	s.closeOnce.Do(func() {
		close(s.closed)
		s.wg.Wait()
		for _, group := range s.groups.close() {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
		family{envTag: s.envTag}.signalUntilGone(syscall.SIGKILL, time.Now().Add(time.Second))
		_ = s.null.Close()
	})
}

// spawn forks on a thread that lasts as long as the supervisor. Linux sends the
// parent-death signal when the forking thread ends, and Go may end any other.
func (s *Supervisor) spawn() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for {
		select {
		case fork := <-s.spawns:
			fork()
		case <-s.closed:
			return
		}
	}
}

func (s *Supervisor) startGuardian() (*exec.Cmd, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path:       self,
		Args:       []string{"jobd-guardian"},
		Env:        []string{guardianVariable + "=" + s.envTag, "GOMAXPROCS=1"},
		Dir:        "/",
		ExtraFiles: []*os.File{s.groups.file},
		// In its own session, it hears nothing of what is sent to jobd's group or terminal.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	// The end of this pipe is how the guardian learns of jobd's.
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	file, _ := pipe.(*os.File)
	s.toGuardian.Store(file)
	return cmd, cmd.Start()
}

func (s *Supervisor) keepGuardian(guardian *exec.Cmd) {
	for {
		var cause error
		ended := make(chan struct{})
		go func(cmd *exec.Cmd) { cause = cmd.Wait(); close(ended) }(guardian)
		select {
		case <-s.closed:
			_ = guardian.Process.Kill()
			<-ended
			return
		case <-ended:
			s.log.Warn("the guardian of child processes ended; starting another", zap.Error(cause))
		}
		pauses := sleep.Backoff(guardianRest, time.Minute)
		for {
			select {
			case <-s.closed:
				return
			case <-time.After(pauses.NextBackOff()):
			}
			var err error
			if guardian, err = s.startGuardian(); err == nil {
				break
			}
			s.log.Error("cannot start the guardian of child processes", zap.Error(err))
		}
	}
}
