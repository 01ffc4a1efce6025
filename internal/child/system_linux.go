package child

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// executable stays right after an upgrade has replaced the file.
func executable() (string, error) { return "/proc/self/exe", nil }

// anonymousFile needs no writable folder, which a container may lack.
func anonymousFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("jobd-groups", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "groups"), nil
}

// pipe makes only jobd's end pollable, which takes half the system calls of os.Pipe.
func pipe(jobdReads bool) (r, w *os.File, err error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, err
	}
	ours := fds[1]
	if jobdReads {
		ours = fds[0]
	}
	if _, err := unix.FcntlInt(uintptr(ours), unix.F_SETFL, unix.O_NONBLOCK); err != nil {
		_, _ = unix.Close(fds[0]), unix.Close(fds[1])
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "pipe"), os.NewFile(uintptr(fds[1]), "pipe"), nil
}

// attributes has Pdeathsig cover the moment between the fork and the group's registration.
func (p *Process) attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL, PidFD: &p.pidfd}
}

// reap waits in Go's poller if the kernel allows, so that a running child holds no thread.
func (p *Process) reap() (status syscall.WaitStatus, err error) {
	if p.pidfd < 0 {
		return p.reapBlocking()
	}
	_, _ = unix.FcntlInt(uintptr(p.pidfd), unix.F_SETFL, unix.O_NONBLOCK)
	file := os.NewFile(uintptr(p.pidfd), "pidfd")
	defer func() { _ = file.Close() }()
	var pid int
	if conn, connErr := file.SyscallConn(); connErr == nil {
		_ = conn.Read(func(uintptr) bool {
			pid, err = syscall.Wait4(p.pid, &status, syscall.WNOHANG, nil)
			return pid != 0
		})
	}
	if pid <= 0 {
		return p.reapBlocking()
	}
	return status, err
}

// survey reports whether the group has a living member (kill(2) counts zombies
// too), and which tagged processes are outside it.
func (f family) survey(signalled bool) (inGroup bool, strays []int) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return signalled, nil
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		group, err := syscall.Getpgid(pid)
		switch {
		case err != nil:
		case f.group != 0 && group == f.group:
			inGroup = inGroup || alive(entry.Name())
		case f.envTag != "" && hasEnvTag(entry.Name(), f.envTag):
			strays = append(strays, pid)
		}
	}
	return inGroup, strays
}

// Places in what statOf returns; see proc_pid_stat(5).
const (
	statState    = 0
	statThreads  = 17
	statSize     = 20
	statEnvStart = 47
	statEnvEnd   = 48
)

// statOf returns the fields after a process's name, or nil if it has gone.
func statOf(pid string) []string {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= statEnvEnd {
		return nil
	}
	return fields
}

// A process shows as a zombie while threads other than its first still run.
func alive(pid string) bool {
	stat := statOf(pid)
	return stat != nil && (stat[statState] != "Z" || stat[statThreads] != "1")
}

// hasEnvTag reads again while the process is in an exec, when its environment shows as empty or cut short.
func hasEnvTag(pid, envTag string) bool {
	for range 200 {
		env, err := os.ReadFile("/proc/" + pid + "/environ")
		if err != nil {
			return false
		}
		if bytes.HasPrefix(env, []byte(envTag)) || bytes.Contains(env, []byte("\x00"+envTag)) {
			return true
		}
		stat := statOf(pid)
		if stat == nil || stat[statSize] == "0" { // gone, a zombie, or the kernel's
			return false
		}
		start, _ := strconv.ParseUint(stat[statEnvStart], 10, 64)
		end, _ := strconv.ParseUint(stat[statEnvEnd], 10, 64)
		if end != 0 && end-start == uint64(len(env)) {
			return false
		}
		time.Sleep(time.Millisecond)
	}
	return false
}

// IdleTime is how long the machine's cores have had nothing to do, all together, in steps of 10 ms.
func IdleTime() (idle time.Duration, known bool) {
	text, _ := os.ReadFile("/proc/uptime")
	_, seconds, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
	idle, _ = time.ParseDuration(seconds + "s")
	return idle, idle > 0 // Some sandboxes always say 0.
}
