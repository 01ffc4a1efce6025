package daemon

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"
)

// exitTime is what a shutdown may take after its grace: stopping the last jobs,
// settling them, and the embedded Redis's last write.
const exitTime = time.Minute

// notifier keeps systemd informed. Without NOTIFY_SOCKET it does nothing.
// Any user can read a unit's status, so that never quotes an error or the configuration.
type notifier struct {
	log *zap.Logger

	mu           sync.Mutex
	connected    func() bool // nil until the queues are served
	announced    bool
	reloadFailed bool
	stopped      bool
	shown        string
	warned       bool
}

// start feeds the watchdog and keeps the status fresh, until stop is called. Neither
// an outage of Redis nor a drain interrupts that, since a restart would cure neither.
func (n *notifier) start() (stop func()) {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return func() {}
	}
	// Go ends a panic, or the watchdog's SIGABRT, with exit code 2. To the unit that
	// means a bad configuration and no restart, so die by the signal instead.
	debug.SetTraceback("crash")

	timeout, err := systemd.SdWatchdogEnabled(false)
	if err != nil {
		n.log.Warn("cannot feed systemd's watchdog", zap.Error(err))
	}
	interval := time.Second
	if timeout > 0 {
		interval = min(interval, timeout/2)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(interval):
				n.beat(timeout > 0)
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (n *notifier) beat(watchdog bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if watchdog {
		n.send(systemd.SdNotifyWatchdog)
	}
	if n.announced && n.status() != n.shown {
		n.show("")
	}
}

// waiting ends the start although Redis is away. jobd waits for it without limit,
// which must not hold up a boot, an upgrade or `systemctl start`.
func (n *notifier) waiting() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.announce()
}

// serving ends the start, unless waiting did.
func (n *notifier) serving(connected func() bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.connected = connected
	n.announce()
}

func (n *notifier) announce() {
	if !n.announced {
		n.announced = true
		n.show(systemd.SdNotifyReady + "\n")
	}
}

func (n *notifier) reloading() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.send(systemd.SdNotifyReloading + "\n" + systemd.SdNotifyMonotonicUsec())
}

// reloaded says READY after a failure too: the old configuration is still being served.
func (n *notifier) reloaded(ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.reloadFailed = !ok
	n.show(systemd.SdNotifyReady + "\n")
}

// stopping asks for the time that the drain needs, so that a long shutdown_grace
// takes no change to the unit.
func (n *notifier) stopping(grace time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopped = true
	n.show(fmt.Sprintf("%s\nEXTEND_TIMEOUT_USEC=%d\n", systemd.SdNotifyStopping, (grace + exitTime).Microseconds()))
}

func (n *notifier) status() string {
	switch {
	case n.stopped:
		return "Stopping: waiting for running jobs"
	case n.connected == nil || !n.connected():
		return "Waiting for Redis"
	case n.reloadFailed:
		return "Serving the old configuration: the reload failed, and the log says why"
	}
	return "Serving"
}

// show sends the status, after any lines that go with it.
func (n *notifier) show(lines string) {
	n.shown = n.status()
	n.send(lines + "STATUS=" + n.shown)
}

func (n *notifier) send(message string) {
	if _, err := systemd.SdNotify(false, message); err != nil && !n.warned {
		n.warned = true
		n.log.Warn("cannot notify systemd", zap.Error(err))
	}
}
