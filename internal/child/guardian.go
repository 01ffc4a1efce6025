package child

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

const (
	guardianVariable = "JOBD_GUARDIAN"
	guardianTableFD  = 3
	// tableSize has a bit for each process id that Linux or macOS can give out.
	tableSize = 1 << 22 / 8
)

// RunGuardianIfAsked does the guardian's work if this process was started as
// one, and then returns true: the caller should exit.
func RunGuardianIfAsked() bool {
	envTag := os.Getenv(guardianVariable)
	if envTag == "" {
		return false
	}
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	groups := os.NewFile(guardianTableFD, "groups")
	keepDeadlines(os.Stdin, groups)

	table := make([]byte, tableSize)
	n, _ := groups.ReadAt(table, 0)
	for _, group := range groupsIn(table[:n]) {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	family{envTag: envTag}.signalUntilGone(syscall.SIGKILL, time.Now().Add(killPatience))
	return true
}

// groupTable is the set of running process groups, as a bitmap in memory shared
// with the guardian. Registering costs no system call, the guardian sleeps until
// jobd is gone, and a new guardian needs no catching up.
type groupTable struct {
	file *os.File
	mu   sync.Mutex
	bits []byte // nil once closed
}

func newGroupTable() (*groupTable, error) {
	file, err := anonymousFile()
	if err != nil {
		return nil, err
	}
	t := &groupTable{file: file}
	if err = file.Truncate(tableSize); err == nil {
		t.bits, err = syscall.Mmap(int(file.Fd()), 0, tableSize, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return t, nil
}

func (t *groupTable) set(group int, running bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.bits == nil:
	case running:
		t.bits[group/8] |= 1 << (group % 8)
	default:
		t.bits[group/8] &^= 1 << (group % 8)
	}
}

// close returns the groups that were still running.
func (t *groupTable) close() []int {
	t.mu.Lock()
	defer t.mu.Unlock()
	groups := groupsIn(t.bits)
	_ = syscall.Munmap(t.bits)
	_ = t.file.Close()
	t.bits = nil
	return groups
}

func groupsIn(table []byte) []int {
	var groups []int
	for i, b := range table {
		for group := i * 8; b != 0; group, b = group+1, b>>1 {
			// To kill(2), groups 0 and 1 mean "mine" and "everyone".
			if b&1 != 0 && group > 1 {
				groups = append(groups, group)
			}
		}
	}
	return groups
}
