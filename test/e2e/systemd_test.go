package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/handler/handlertest"
	"jobd/internal/redistest"
)

const heartbeat = `^WATCHDOG=1$`

// unit is an instance together with systemd's end of its notify socket.
type unit struct {
	*instance
	mu    sync.Mutex
	heard []string
	read  int // how far expect has got
}

func (w *world) launchUnit(yaml string) *unit {
	w.t.Helper()
	dir, err := os.MkdirTemp("", "notify") // the test's own folder may be too long for a socket
	require.NoError(w.t, err)
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "socket")})
	require.NoError(w.t, err)
	u := &unit{instance: &instance{w: w, name: "unit", exited: make(chan struct{})}}
	log, err := os.Create(filepath.Join(w.dir, "unit.log"))
	require.NoError(w.t, err)
	defer log.Close()

	u.addr = fmt.Sprint("127.0.0.1:", redistest.FreePort(w.t))
	u.cmd = w.command("serve", "-c", w.write("unit.yaml", yaml), "--listen", u.addr)
	u.cmd.Env = append(u.cmd.Env, "NOTIFY_SOCKET="+socket.LocalAddr().String(), "WATCHDOG_USEC=100000")
	u.cmd.Stderr = log
	require.NoError(w.t, u.cmd.Start())
	var running sync.WaitGroup
	running.Go(func() {
		_ = u.cmd.Wait()
		close(u.exited)
	})
	running.Go(func() { u.listen(socket) })
	w.t.Cleanup(func() {
		_ = socket.Close()
		running.Wait()
		_ = os.RemoveAll(dir)
		require.NotContains(w.t, u.log(), "DATA RACE")
		if w.t.Failed() {
			w.t.Logf("systemd heard %q\nthe log:\n%s", slices.Compact(u.heard), u.log())
		}
	})
	return u
}

func (u *unit) listen(socket net.Conn) {
	for message := make([]byte, 4096); ; {
		n, err := socket.Read(message)
		if err != nil {
			return
		}
		u.mu.Lock()
		u.heard = append(u.heard, string(message[:n]))
		u.mu.Unlock()
	}
}

// expect waits for messages that match the patterns in order, after those already expected.
func (u *unit) expect(patterns ...string) {
	u.w.t.Helper()
	for _, pattern := range patterns {
		matches := regexp.MustCompile(pattern).MatchString
		u.w.until("systemd to hear "+pattern, func() bool {
			u.mu.Lock()
			defer u.mu.Unlock()
			i := slices.IndexFunc(u.heard[u.read:], matches)
			u.read += i + 1
			return i >= 0
		})
	}
}

func shipped(t *testing.T, name string) string {
	text, err := os.ReadFile("../../deploy/systemd/" + name)
	require.NoError(t, err)
	return string(text)
}

func TestSystemdFollowsReloadsAndTheDrain(t *testing.T) {
	w := newWorld(t)
	u := w.launchUnit("redis: " + w.url + "\nshutdown_grace: 10m\n" +
		queueQ(`command: "env >env.tmp; mv env.tmp env; until test -e release; do sleep 0.05; done"`, "concurrency: 2"))
	u.expect(`^READY=1\n`, heartbeat)
	u.waitReady()

	const reloading = `^RELOADING=1\nMONOTONIC_USEC=[1-9]\d*\n$`
	u.reload("concurrency: 2", "concurrency: two", "cannot reload")
	u.expect(reloading, `^READY=1\nSTATUS=.*the reload failed.*$`)
	u.reload("concurrency: two", "concurrency: 3", "reloaded")
	u.expect(reloading, `^READY=1\nSTATUS=Serving$`)

	w.push(`{}`)
	w.until("the handler to start", func() bool { return w.read("env") != "" })
	require.Contains(t, w.read("env"), "JOBD_QUEUE=q")
	require.NotRegexp(t, `NOTIFY_SOCKET|WATCHDOG_`, w.read("env"))

	u.signal(syscall.SIGTERM)
	u.expect(`^STOPPING=1\nEXTEND_TIMEOUT_USEC=660000000\nSTATUS=Stopping`, heartbeat, heartbeat, heartbeat)
	w.write("release", "")
	require.Zero(t, u.exitCode())
	w.drained()
}

func TestSystemdKeepsJobdWhileRedisIsAway(t *testing.T) {
	w := newWorld(t)
	proxy := w.proxy()
	proxy.Cut()
	u := w.launchUnit("redis: " + w.url + "\nlease: " + lease.String() + "\n" + queueQ("command: [cat]"))
	u.expect(`^READY=1\nSTATUS=Waiting for Redis$`, heartbeat, heartbeat)
	proxy.Restore()
	u.expect(`^STATUS=Serving$`)
	proxy.Blackhole()
	u.expect(`^STATUS=Waiting for Redis$`, heartbeat, heartbeat)
}

func TestSystemdCanTellABadFileFromACrash(t *testing.T) {
	t.Run("bad file", func(t *testing.T) {
		u := newWorld(t).launchUnit("queues: 7")
		require.Contains(t, shipped(t, "jobd.service"), fmt.Sprintf("\nRestartPreventExitStatus=%d\n", u.exitCode()))
	})
	t.Run("the watchdog's signal", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("systemd is for Linux")
		}
		w := newWorld(t)
		u := w.launchUnit("redis: " + w.url + "\n" + queueQ("command: [cat]"))
		u.expect(`^READY=1\n`)
		u.signal(syscall.SIGABRT)
		u.exitCode()
		require.Contains(t, u.cmd.ProcessState.String(), "signal: aborted")
	})
}

func TestSystemdStarterFileRunsAJob(t *testing.T) {
	t.Parallel()
	w := worldOn(t, nil, "", nil)
	place := fmt.Sprintf("dir: redis\n  port: %d", redistest.FreePort(t))
	u := w.launchUnit(strings.Replace(shipped(t, "jobd.yaml"), "dir: /var/lib/jobd/redis", place, 1))
	u.expect(`^READY=1\n`)
	out, err := w.command("enqueue", "default", "17", "--id", "first", "--wait", "-c", "unit.yaml").CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "job first got 17")
	u.stop()
}

func TestSystemdAcceptsTheUnit(t *testing.T) {
	t.Parallel()
	handlertest.Need(t, "systemd-analyze")
	// The check wants the program to exist, and reports an unknown setting only in words.
	text := strings.Replace(shipped(t, "jobd.service"), "/usr/bin/jobd", filepath.Join(binDir, "jobd"), 1)
	path := filepath.Join(t.TempDir(), "jobd.service")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	out, err := exec.CommandContext(t.Context(), "systemd-analyze", "verify", "--man=no", path).CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.NotRegexp(t, `jobd\.service(:| is marked executable)`, string(out))
}

func TestDebianVersionsSortAsTheCommitsDo(t *testing.T) {
	t.Parallel()
	handlertest.Need(t, "dpkg")
	previous := "0~"
	for i, described := range []string{"fbc8af3", "1234567-dirty", "dev", "v0.1.0-rc.1", "v0.1.0-rc.1-2-gabc1234",
		"v0.1.0", "v0.1.0-dirty", "v0.1.0-9-gfff1234", "v0.1.0-10-g1231234", "v0.1.1"} {
		out, err := exec.CommandContext(t.Context(), "sh", "../../deploy/deb/version.sh", described, fmt.Sprint(1800000000+i)).Output()
		require.NoError(t, err)
		version := strings.TrimSpace(string(out))
		complaint, err := exec.CommandContext(t.Context(), "dpkg", "--compare-versions", previous, "lt", version).CombinedOutput()
		require.NoError(t, err, "%s is not below %s", previous, version)
		require.Empty(t, string(complaint))
		previous = version
	}
}
