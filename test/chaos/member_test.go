package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
)

// member is a member of the fleet, which runs as one jobd process after another.
type member struct {
	w      *world
	proxy  *redistest.Proxy
	listen string // the API's address

	name   string
	cmd    *exec.Cmd
	exited chan struct{}
}

func (w *world) ledgerPath(process, queue string) string {
	return filepath.Join(w.dir, process+"."+queue+".ledger")
}

// start runs a new process. It does not wait for Redis, which may be away.
func (s *member) start() {
	w := s.w
	w.mu.Lock()
	s.name = fmt.Sprint("jobd-", len(w.processes))
	w.processes = append(w.processes, s.name)
	w.mu.Unlock()

	config := triggers + w.redisSettings(s.proxy) +
		fmt.Sprintf("listen: %s\ntoken: %s\nlease: %s\nreap_interval: 5s\nshutdown_grace: 6s\nqueues:\n", s.listen, apiToken, lease)
	for name, settings := range w.queues {
		config += fmt.Sprintf("  %s: {process: [%q, %q, %[1]q], processes: 1, concurrency: %[4]d, %s}\n",
			name, filepath.Join(w.bin, "worker"), w.ledgerPath(s.name, name), slots, settings)
	}
	path := filepath.Join(w.dir, s.name)
	require.NoError(w.t, os.WriteFile(path+".yaml", []byte(config), 0o600))
	log, err := os.Create(path + ".log")
	require.NoError(w.t, err)
	defer log.Close()

	cmd, exited := exec.CommandContext(w.t.Context(), filepath.Join(w.bin, "jobd"), "serve", "-c", path+".yaml"), make(chan struct{})
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")} // a JOBD_REDIS would beat the file
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: w.group}
	require.NoError(w.t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	w.t.Cleanup(func() { <-exited })
	s.cmd, s.exited = cmd, exited
	w.until(s.name+" to log its start", func() bool {
		info, err := log.Stat()
		return err == nil && info.Size() > 0
	})
}

func (s *member) signal(signal syscall.Signal) {
	if err := s.cmd.Process.Signal(signal); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.w.dir, s.name+".log"))
		s.w.t.Errorf("%s ended by itself; its log ends:\n%s", s.name, log[max(0, len(log)-2000):])
	}
}

func (s *member) kill() {
	s.signal(syscall.SIGKILL)
	<-s.exited
}

func (s *member) stop() {
	s.signal(syscall.SIGTERM)
	select {
	case <-s.exited:
	case <-time.After(patience):
		assert.Fail(s.w.t, s.name+" did not exit after SIGTERM")
		s.kill()
	}
}

// guardedGroup returns a process group that is killed even if a panic or a timeout skips the cleanups.
func guardedGroup(t redistest.TB) int {
	guard := exec.Command("sh", "-c", "trap '' HUP; cat; kill -s KILL 0")
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		t.Fatalf("start the guard: %v", err)
	}
	t.Cleanup(func() {
		_ = pipe.Close()
		_ = guard.Wait()
	})
	return guard.Process.Pid
}
