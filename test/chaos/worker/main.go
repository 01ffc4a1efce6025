// Worker is the chaos test's handler, of every kind. It carries out each job's
// ledger.Order or ledger.Script. Its arguments are the ledger to append the runs to, and its queue or a mode.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"jobd/test/chaos/ledger"
)

// pulse is how often a run notes that it is still going.
const pulse = 100 * time.Millisecond

// workerID stands for this process. Process ids come round again.
var workerID = rand.Uint32()

// book answers in the ledger's order, which the check for repeats relies on.
type book struct {
	file *os.File
	out  io.Writer

	mu               sync.Mutex
	records, replies []byte
}

// note records a run of an Order, and answers it if it has finished.
func (b *book) note(seq int64, r ledger.Record) {
	switch r.Outcome {
	case ledger.Succeeded:
		b.answer(r, fmt.Sprintf(`{"seq":%d,"ok":true}`+"\n", seq))
	case ledger.Failed:
		b.answer(r, fmt.Sprintf(`{"seq":%d,"ok":false,"error":"as ordered"}`+"\n", seq))
	default:
		b.answer(r, "")
	}
}

func (b *book) answer(r ledger.Record, line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	r.End = time.Now().UnixNano()
	b.records, b.replies = r.Append(b.records), append(b.replies, line...)
}

func (b *book) say(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.replies = append(b.replies, line...)
}

func (b *book) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.write()
}

// write needs the mutex.
func (b *book) write() {
	_, err := b.file.Write(b.records)
	must(err)
	_, err = b.out.Write(b.replies)
	must(err)
	b.records, b.replies = b.records[:0], b.replies[:0]
}

// task is a run of an Order.
type task struct {
	seq    int64
	order  ledger.Order
	record ledger.Record
}

func readTask(line []byte) (t task) {
	var job struct {
		Seq, Attempt int64
		Ref          string
		Repeat       bool
		Payload      json.RawMessage
	}
	must(json.Unmarshal(line, &job))
	must(json.Unmarshal(job.Payload, &t.order))
	t.seq, t.record = job.Seq, ledger.Record{
		Job: max(t.order.N, t.order.Entry), Attempt: job.Attempt, Repeat: job.Repeat, Start: time.Now().UnixNano(),
		Ref: ledger.Hash([]byte(job.Ref)), Payload: ledger.Hash(job.Payload), Worker: workerID,
	}
	return t
}

// ended is the last record of the run.
func (t task) ended() ledger.Record {
	t.record.Outcome = ledger.Succeeded
	if t.order.FailFirst && t.record.Attempt == 1 {
		t.record.Outcome = ledger.Failed
	}
	return t.record
}

func (b *book) run(line []byte) {
	t := readTask(line)
	if t.order.SleepMS == 0 {
		b.note(t.seq, t.ended())
		return
	}
	b.note(t.seq, t.record)
	go func() {
		b.sleep(t)
		b.note(t.seq, t.ended())
		b.flush()
	}()
}

// sleep takes the job's time.
func (b *book) sleep(t task) {
	end := time.Now().Add(time.Duration(t.order.SleepMS) * time.Millisecond)
	if t.order.Announce != "" {
		must(os.WriteFile(t.order.Announce, fmt.Append(nil, os.Args), 0o600))
	}
	for time.Until(end) > pulse {
		time.Sleep(pulse)
		b.note(t.seq, t.record)
		b.flush()
	}
	time.Sleep(time.Until(end))
}

func openLog(path string) *os.File {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(err)
	return file
}

func openBook(path string, out io.Writer) *book { return &book{file: openLog(path), out: out} }

func main() {
	switch path, queue := os.Args[1], os.Args[2]; {
	case queue == ledger.ServerMode:
		serveURLs(path)
	case queue == ledger.PoolMode && strings.HasPrefix(os.Args[3], ledger.FlowPrefix):
		serveFlows(path + os.Args[3])
	case queue == ledger.PoolMode:
		servePool(path, os.Args[3:])
	case queue == ledger.BatchMode, queue == ledger.EnvelopeMode:
		os.Exit(call(context.Background(), queue, path, os.Stdin, os.Stdout))
	case strings.HasPrefix(queue, ledger.FlowPrefix):
		serveFlows(path)
	default:
		b := openBook(path, os.Stdout)
		serve(`{"ready":true}`, b.run, b.flush)
	}
}

// serve reads lines until the input ends, and flushes whenever it has read all that has come.
func serve(ready string, read func(line []byte), flush func()) {
	fmt.Println(ready)
	for in := bufio.NewReaderSize(os.Stdin, 1<<16); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		read(line)
		if in.Buffered() == 0 {
			flush()
		}
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
