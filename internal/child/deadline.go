package child

import (
	"encoding/binary"
	"io"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// deadline tells the guardian when to kill a group. It is small enough for a pipe to take it whole.
type deadline struct {
	Group int64
	// At is by the system's monotonic clock, so that it holds however late it is read.
	At time.Duration
}

// KillAt has the guardian kill the child's group at a time, even if this program is frozen by then.
// A later call moves the time.
func (p *Process) KillAt(at time.Time) {
	message, _ := binary.Append(nil, binary.NativeEndian, deadline{int64(p.pid), monotonic() + time.Until(at)}) // only numbers
	if pipe := p.supervisor.toGuardian.Load(); pipe != nil {
		// If the guardian is gone, its successor gets the next call's time.
		_ = pipe.SetWriteDeadline(time.Now().Add(10 * time.Millisecond))
		_, _ = pipe.Write(message)
	}
}

// keepDeadlines is the guardian's work until jobd is gone.
func keepDeadlines(from io.Reader, table *os.File) {
	heard := make(chan deadline)
	go func() {
		defer close(heard)
		for d := (deadline{}); binary.Read(from, binary.NativeEndian, &d) == nil; {
			heard <- d
		}
	}()
	deadlines := map[int64]time.Duration{}
	var due <-chan time.Time
	for {
		select {
		case d, open := <-heard:
			if !open {
				return
			}
			deadlines[d.Group] = d.At
		case <-due:
			killOverdue(deadlines, table)
		}
		due = nil
		if len(deadlines) > 0 {
			// The least wait lets a guardian that was itself held up read the newer times first.
			due = time.After(max(slices.Min(slices.Collect(maps.Values(deadlines)))-monotonic(), time.Millisecond))
		}
	}
}

func killOverdue(deadlines map[int64]time.Duration, table *os.File) {
	for group, at := range deadlines {
		if at > monotonic() {
			continue
		}
		delete(deadlines, group)
		// A group that has ended is not in the table, and its id may be another program's.
		var bits [1]byte
		if _, err := table.ReadAt(bits[:], group/8); err == nil && bits[0]&(1<<(group%8)) != 0 && group > 1 {
			_ = syscall.Kill(-int(group), syscall.SIGKILL)
		}
	}
}

func monotonic() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Every system has this clock.
	return time.Duration(now.Nano())
}
