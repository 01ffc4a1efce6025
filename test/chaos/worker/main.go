// Worker is the chaos test's process handler. It carries out each job's
// ledger.Order or ledger.Script. Its arguments are the ledger to append the runs to, and its queue.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"time"

	"jobd/test/chaos/ledger"
)

// pulse is how often a run notes that it is still going.
const pulse = 100 * time.Millisecond

// book answers in the ledger's order, which the check for repeats relies on.
type book struct {
	file *os.File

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
	_, err = os.Stdout.Write(b.replies)
	must(err)
	b.records, b.replies = b.records[:0], b.replies[:0]
}

func (b *book) run(line []byte) {
	var task struct {
		Seq, Attempt int64
		Ref          string
		Repeat       bool
		Payload      json.RawMessage
	}
	var order ledger.Order
	must(json.Unmarshal(line, &task))
	must(json.Unmarshal(task.Payload, &order))
	r := ledger.Record{
		Job: max(order.N, order.Entry), Attempt: task.Attempt, Repeat: task.Repeat, Start: time.Now().UnixNano(),
		Ref: ledger.Hash([]byte(task.Ref)), Payload: ledger.Hash(task.Payload),
	}
	done := r
	done.Outcome = ledger.Succeeded
	if order.FailFirst && task.Attempt == 1 {
		done.Outcome = ledger.Failed
	}
	if order.SleepMS == 0 {
		b.note(task.Seq, done)
		return
	}
	b.note(task.Seq, r)
	go func() {
		end := time.Now().Add(time.Duration(order.SleepMS) * time.Millisecond)
		for time.Until(end) > pulse {
			time.Sleep(pulse)
			b.note(task.Seq, r)
			b.flush()
		}
		time.Sleep(time.Until(end))
		b.note(task.Seq, done)
		b.flush()
	}()
}

func openLog(path string) *os.File {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(err)
	return file
}

func main() {
	path, queue := os.Args[1], os.Args[2]
	b := &book{file: openLog(path)}
	ready, read := `{"ready":true}`, b.run
	if strings.HasPrefix(queue, ledger.FlowPrefix) {
		ready, read = `{"ready":true,"protocol":2}`, (&flows{book: b, notes: openLog(ledger.NotesPath(path))}).read
	}
	fmt.Println(ready)
	for in := bufio.NewReaderSize(os.Stdin, 1<<16); ; {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return
		}
		read(line)
		if in.Buffered() == 0 {
			b.flush()
		}
	}
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
