package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"jobd/test/chaos/ledger"
)

// flows carries out ledger.Scripts.
type flows struct {
	book  *book
	notes *os.File
	// controlled means that it speaks protocol 2, and so gets control lines.
	controlled bool
	// running has each *flowRun by its seq.
	running sync.Map
}

// flowRun is one run of a Script.
type flowRun struct {
	*flows
	seq    int64
	record ledger.Record
	state  ledger.State
	// jobd's control lines arrive on these.
	saved, cancelled chan struct{}
}

// flowLine is a job line or a control line.
type flowLine struct {
	Seq, Attempt, Cancel, Saved int64
	ID                          int64 `json:"id,string"`
	Ref                         string
	Repeat                      bool
	Payload, Resumed            json.RawMessage
	State                       ledger.State
}

func readFlowLine(line []byte) (task flowLine) {
	must(json.Unmarshal(line, &task))
	return task
}

func serveFlows(path string) {
	f := &flows{book: openBook(path, os.Stdout), notes: openLog(ledger.NotesPath(path)), controlled: true}
	serve(`{"ready":true,"protocol":2,"concurrency":32}`, f.read, f.book.flush)
}

func (f *flows) read(line []byte) {
	task := readFlowLine(line)
	if task.Seq != 0 {
		r, script := f.begin(task)
		f.running.Store(r.seq, r)
		go r.finish(script)
	} else if r, ok := f.running.Load(task.Cancel); ok {
		close(r.(*flowRun).cancelled)
	} else if r, ok := f.running.Load(task.Saved); ok {
		r.(*flowRun).saved <- struct{}{}
	}
}

// begin records the start of a run.
func (f *flows) begin(task flowLine) (*flowRun, ledger.Script) {
	r := &flowRun{flows: f, seq: task.Seq, state: task.State, saved: make(chan struct{}, 1), cancelled: make(chan struct{})}
	r.record = ledger.Record{
		Job: task.ID, Attempt: task.Attempt, Repeat: task.Repeat, Start: time.Now().UnixNano(),
		Ref: ledger.Hash([]byte(task.Ref)), Payload: ledger.Hash(task.Payload), Worker: workerID,
	}
	var script ledger.Script
	began := ledger.Note{Kind: ledger.Began, Resumed: string(task.Resumed)}
	if bytes.HasPrefix(task.Payload, []byte("{")) {
		must(json.Unmarshal(task.Payload, &script))
	} else {
		began.List = string(task.Payload)
	}
	began.Ghost = script.Ghost
	r.note(began)
	f.book.answer(r.record, "")
	return r, script
}

func (r *flowRun) finish(script ledger.Script) {
	r.book.flush()
	outcome, members := r.perform(script)
	r.running.Delete(r.seq)
	if r.record.Outcome = outcome; outcome == ledger.Started {
		r.note(ledger.Note{Kind: ledger.Stopped})
	}
	r.book.answer(r.record, r.line(members))
	r.book.flush()
}

func (r *flowRun) note(n ledger.Note) {
	n.Job, n.Start, n.At, n.State = r.record.Job, r.record.Start, time.Now().UnixNano(), r.state
	_, err := r.notes.Write(n.Encode())
	must(err)
}

func (r *flowRun) line(members string) string {
	return fmt.Sprintf(`{"seq":%d,%s}`+"\n", r.seq, members)
}

func (r *flowRun) say(members string) {
	r.book.say(r.line(members))
	r.book.flush()
}

// perform does the step that the state names, and returns the members of the answer. A run that jobd stops stays Started.
func (r *flowRun) perform(script ledger.Script) (ledger.Outcome, string) {
	const stopped = `"ok":false,"error":"stopped"`
	var step ledger.Step
	if len(script.Steps) > 0 {
		step = script.Steps[r.state.Step]
	}
	if r.state.Setbacks > 0 {
		step.Setback = ""
	}
	r.spawn(step)
	for r.work(step) && r.state.Checkpoints < step.Checkpoints {
		if r.state.Checkpoints++; !r.checkpoint() {
			break
		}
	}
	select {
	case <-r.cancelled:
		return ledger.Started, stopped
	default:
	}

	switch {
	case step.Setback == ledger.Crash:
		if r.state.Setbacks++; r.checkpoint() {
			r.crash()
		}
		return ledger.Started, stopped
	case step.Setback != "":
		r.state.Setbacks++
		return ledger.Failed, fmt.Sprintf(`"ok":false,"permanent":%t,"error":%q,%s`, step.Setback == ledger.Die, ledger.Failure(r.record.Job), stateMember(r.state))
	case step.Wait != nil:
		return ledger.Waited, fmt.Sprintf(`"wait":%s,%s`, step.Wait, stateMember(ledger.State{Step: r.state.Step + 1}))
	case script.Then != nil:
		return ledger.Succeeded, fmt.Sprintf(`"ok":true,"result":%s,"then":%s`, ledger.Result(r.record.Job), script.Then)
	}
	return ledger.Succeeded, `"ok":true,"result":` + ledger.Result(r.record.Job)
}

func (r *flowRun) spawn(step ledger.Step) {
	if step.Setback != "" && step.Ghosts > 0 {
		ghost := fmt.Sprintf(`,{"id":"%d","payload":{"ghost":true}}`, r.record.Job)
		r.say(`"spawn":[` + strings.Repeat(ghost, step.Ghosts)[1:] + "]")
	}
	for _, list := range step.Spawn {
		r.say(`"spawn":` + string(list))
	}
}

// work reports false if the run is cancelled first.
func (r *flowRun) work(step ledger.Step) bool {
	return await(r, time.After(time.Duration(step.BusyMS)*time.Millisecond))
}

// await notes that the run is alive until done is ready. It reports false if the run is cancelled first.
func await[T any](r *flowRun, done <-chan T) bool {
	for {
		select {
		case <-done:
			return true
		case <-r.cancelled:
			return false
		case <-time.After(pulse):
			r.book.answer(r.record, "")
			r.book.flush()
		}
	}
}

// checkpoint waits until jobd has stored the state, if jobd says when that is. It reports false if the run is cancelled first.
func (r *flowRun) checkpoint() bool {
	if r.say(stateMember(r.state)); !r.controlled {
		return true
	}
	saved := await(r, r.saved)
	if saved {
		r.note(ledger.Note{Kind: ledger.Saved})
	}
	return saved
}

// crash ends the process between two flushes, so that every answer in the ledger has been sent.
func (r *flowRun) crash() {
	r.book.mu.Lock()
	r.book.write()
	r.note(ledger.Note{Kind: ledger.Crashing})
	os.Exit(1)
}

func stateMember(s ledger.State) string {
	state, err := json.Marshal(s)
	must(err)
	return `"state":` + string(state)
}
