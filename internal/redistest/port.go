package redistest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"
)

const host = "127.0.0.1"

// The range lies below the ephemeral ports of Linux and macOS, so no outgoing
// connection takes a port while its server is down. So do the Cluster bus ports,
// 10,000 higher, which are never handed out themselves.
const (
	firstPort = 12000
	portCount = 10000
)

// FreePort returns a loopback TCP port that no other caller, in any process,
// is given until the test ends.
func FreePort(t TB) int {
	t.Helper()
	var err error
	for range 1000 {
		port := firstPort + rand.IntN(portCount)
		// The UDP port of the same number is the lock. It is machine-wide, and
		// the kernel frees it however this process ends.
		var lock net.PacketConn
		if lock, err = net.ListenPacket("udp4", loopback(port)); err != nil {
			continue
		}
		if err = canBind(port); err != nil {
			_ = lock.Close()
			continue
		}
		t.Cleanup(func() { _ = lock.Close() })
		return port
	}
	t.Fatalf("redistest: no free port from %d to %d: %v", firstPort, firstPort+portCount-1, err)
	return 0
}

// canBind holds off forks while it probes: a child would inherit the socket and
// keep the port busy until its exec.
func canBind(port int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Close(fd) }()
	return syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
}

func loopback(port int) string { return host + ":" + strconv.Itoa(port) }
