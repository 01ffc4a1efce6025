package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// jobSize is about how many bytes an ordinary job has in Redis.
const jobSize = 150

// payload is job number n's, padded so that its entry has size bytes.
func payload(n, size int) []byte {
	head := fmt.Appendf(make([]byte, 0, size), `{"n":%d,"text":"`, n)
	padding := bytes.Repeat([]byte("x"), size-len(head)-len(`{"payload":"}}`))
	return append(append(head, padding...), `"}`...)
}

func entry(n, size int) []byte { return fmt.Appendf(nil, `{"payload":%s}`, payload(n, size)) }

// digitsAfter is the number that follows the first occurrence of name, if any.
func digitsAfter(text []byte, name string) []byte {
	_, rest, _ := bytes.Cut(text, []byte(name))
	return rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]
}

// jobNumber is that of the job whose payload is in text.
func jobNumber(text []byte) (int, error) { return strconv.Atoi(string(digitsAfter(text, `{"n":`))) }

// ledger has a bit for each job, in memory that the handlers' processes share
// with the benchmark. Watching it costs neither Redis nor the handlers anything.
type ledger struct {
	*tally
	path   string
	memory []byte
	bits   []atomic.Uint32
}

type tally struct {
	jobs                        int64
	distinct, repeats, stranger atomic.Int64
	misled                      atomic.Int64 // parents that resumed early or with the wrong counts
	first, last                 atomic.Int64 // when a handler was called, in Unix nanoseconds
}

const tallySize = int(unsafe.Sizeof(tally{}))

func newLedger(l *lab, jobs int) *ledger {
	path := filepath.Join(l.TempDir(), "ledger")
	l.check(os.WriteFile(path, make([]byte, tallySize+4*(jobs/32+1)), 0o600))
	g, err := openLedger(path)
	l.check(err)
	l.Cleanup(func() { _ = syscall.Munmap(g.memory) })
	g.jobs = int64(jobs)
	return g
}

func openLedger(path string) (*ledger, error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return &ledger{
		tally: (*tally)(unsafe.Pointer(&memory[0])), path: path, memory: memory,
		bits: unsafe.Slice((*atomic.Uint32)(unsafe.Pointer(&memory[tallySize])), (len(memory)-tallySize)/4),
	}, nil
}

// record notes that the job whose payload is in text was done.
func (g *ledger) record(text []byte) {
	n, err := jobNumber(text)
	if err != nil {
		n = int(g.jobs) // No job has this number.
	}
	g.recordNumber(n)
}

func (g *ledger) recordNumber(n int) {
	now := time.Now().UnixNano()
	g.first.CompareAndSwap(0, now)
	g.last.Store(now)
	switch bit := uint32(1) << (n % 32); {
	case int64(n) >= g.jobs:
		g.stranger.Add(1)
	case g.bits[n/32].Or(bit)&bit != 0:
		g.repeats.Add(1)
	default:
		g.distinct.Add(1)
	}
}

// hasAll reports whether the jobs from first up to end were done.
func (g *ledger) hasAll(first, end int) bool {
	for n := first; n < end; n++ {
		if g.bits[n/32].Load()&(1<<(n%32)) == 0 {
			return false
		}
	}
	return true
}

func (g *ledger) complete() bool { return g.distinct.Load() == g.jobs }

// verify reports any job that was not done exactly once.
func (g *ledger) verify() error {
	if !g.complete() || g.repeats.Load() > 0 || g.stranger.Load() > 0 {
		return fmt.Errorf("%d of %d jobs were done, with %d repeats and %d unknown payloads",
			g.distinct.Load(), g.jobs, g.repeats.Load(), g.stranger.Load())
	}
	if n := g.misled.Load(); n > 0 {
		return fmt.Errorf("%d parents resumed early or with the wrong counts", n)
	}
	return nil
}
