package main

import (
	"bufio"
	"io"
	"slices"
	"sync"

	"jobd/test/chaos/ledger"
)

// runBatch is one call of a batch. It runs the jobs side by side, and returns the exit code.
// If its answers are sent only at the end, then so are they recorded.
func (b *book) runBatch(lines io.Reader, answersAtEnd bool) (code int) {
	var running sync.WaitGroup
	var unanswered []ledger.Record
	var answeredAtEnd []task
	for in := bufio.NewScanner(lines); in.Scan(); {
		t := readTask(in.Bytes())
		if t.order.Silent {
			unanswered = append(unanswered, t.ended())
		} else if answersAtEnd {
			answeredAtEnd = append(answeredAtEnd, t)
		}
		b.note(t.seq, t.record)
		b.flush()
		running.Go(func() {
			if b.sleep(t); !t.order.Silent && !answersAtEnd {
				b.note(t.seq, t.ended())
				b.flush()
			}
		})
	}
	running.Wait()
	for _, t := range answeredAtEnd {
		b.note(t.seq, t.ended())
	}
	if slices.ContainsFunc(unanswered, func(r ledger.Record) bool { return r.Outcome == ledger.Failed }) {
		code = 1
	}
	for _, r := range unanswered {
		if code != 0 {
			r.Outcome = ledger.CallFailed
		}
		b.answer(r, "")
	}
	b.flush()
	return code
}
