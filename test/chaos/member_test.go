package chaos

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
	"jobd/test/chaos/ledger"
)

// member is a member of the fleet, which runs as one jobd process after another.
type member struct {
	program
	outpost *outpost
	proxy   *redistest.Proxy
	listen  string // the API's address
	// delays are its slow probes. They may be read once the fleet has stopped.
	delays []span
}

// program is the latest of a series of jobd processes.
type program struct {
	w      *world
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
	w.memberOf[s.name] = s
	w.mu.Unlock()
	s.outpost.follow(s.name)

	s.launch("serve", "-c", s.configure())
	w.until(s.name+" to log its start", func() bool {
		info, err := os.Stat(filepath.Join(w.dir, s.name+".log"))
		return err == nil && info.Size() > 0
	})
}

// configure writes the process's file, which ends with its queues.
func (s *member) configure() (path string) {
	w := s.w
	config := triggers + w.redisSettings(s.proxy) + fmt.Sprintf("pools: {%s: {remote: true, concurrency: %d}}\n", remotePool, slots) +
		fmt.Sprintf("listen: %s\ntoken: %s\nlease: %s\nreap_interval: 5s\nshutdown_grace: 6s\nqueues:\n", s.listen, apiToken, lease)
	for name, settings := range w.queues {
		config += fmt.Sprintf("  %s: {%s, %s}\n", name, s.handler(name), settings)
	}
	if w.adjust != nil {
		config = w.adjust(config)
	}
	path = filepath.Join(w.dir, s.name+".yaml")
	require.NoError(w.t, os.WriteFile(path, []byte(config), 0o600))
	return path
}

// handler is a queue's handler, as YAML pairs. Each kind holds at most slots jobs.
func (s *member) handler(queue string) string {
	worker, path := filepath.Join(s.w.bin, "worker"), s.w.ledgerPath(s.name, queue)
	command := func(mode string) string { return fmt.Sprintf("command: [%q, %q, %q]", worker, path, mode) }
	url := func(mode string) string {
		return fmt.Sprintf(`url: "%s/%s/%s"`, s.w.serverURL, mode, filepath.Base(path))
	}
	batch := fmt.Sprintf(", batch: {size: %d}, concurrency: %d", batchSize, slots/batchSize)
	envelope := fmt.Sprint(", envelope: true, concurrency: ", slots)
	switch queue {
	case batchQueue:
		return command(ledger.BatchMode) + batch
	case urlBatchQueue:
		return url(ledger.BatchMode) + batch
	case commandFlowQueue:
		return command(ledger.EnvelopeMode) + envelope
	case urlFlowQueue:
		return url(ledger.EnvelopeMode) + envelope
	case remoteFlowQueue:
		return fmt.Sprint("remote: true, concurrency: ", slots)
	}
	if slices.Contains(remoteQueues, queue) {
		return "pool: " + remotePool
	}
	return fmt.Sprintf("process: [%q, %q, %q], processes: 1, concurrency: %d", worker, path, queue, slots)
}

// startServer runs the worker as the server of the queues that have a url.
func (w *world) startServer() {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(w.t, err)
	defer listener.Close()
	socket, err := listener.File()
	require.NoError(w.t, err)
	defer socket.Close()
	w.serverURL = "http://" + listener.Addr().String()
	(&program{w: w, name: "server"}).execute("worker", []*os.File{socket}, w.dir, ledger.ServerMode)
}

func (s *program) launch(args ...string) { s.execute("jobd", nil, args...) }

func (s *program) execute(binary string, files []*os.File, args ...string) {
	w := s.w
	log, err := os.Create(filepath.Join(w.dir, s.name+".log"))
	require.NoError(w.t, err)
	defer log.Close()

	cmd, exited := exec.CommandContext(w.t.Context(), filepath.Join(w.bin, binary), args...), make(chan struct{})
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, w.env...) // a JOBD_REDIS would beat the file
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, files
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: w.group}
	require.NoError(w.t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	w.t.Cleanup(func() { <-exited })
	s.cmd, s.exited = cmd, exited
}

func (s *program) signal(signal syscall.Signal) {
	if err := s.cmd.Process.Signal(signal); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.w.dir, s.name+".log"))
		s.w.t.Errorf("%s ended by itself; its log ends:\n%s", s.name, log[max(0, len(log)-2000):])
	}
}

func (s *program) kill() {
	s.signal(syscall.SIGKILL)
	<-s.exited
}

func (s *program) stop() {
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
