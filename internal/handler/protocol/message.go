package protocol

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"jobd/internal/handler"
)

// Bounds on the text of a report.
const (
	MaxNote = 1 << 10
	MaxLog  = 8 << 10
)

// Message is what one object from a handler says.
type Message struct {
	// Seq is the job that it is about, or 0 if it names none.
	Seq uint64
	// Answer has a Status if the handler has no more to say about the job.
	Answer handler.Result
	// Reports, if there are any, come before the answer.
	Reports *Reports
	// Fault, if it is set, is the reason for which the line fails its job. Answer then has it too, if there is one.
	Fault string
	// Worker is set if a worker says something about itself.
	Worker *WorkerNews

	// garble is set if the fault is that the line is not JSON.
	garble garble
}

// Answers reports whether the message is a job's answer.
func (m *Message) Answers() bool { return m.Answer.Status != 0 }

// AboutJob reports whether the message says anything about a job.
func (m *Message) AboutJob() bool { return m.Answers() || m.Reports != nil || m.Fault != "" }

// Vital reports whether dropping the message would lose a state or children, or hide a fault.
func (m *Message) Vital() bool {
	return m.Fault != "" || m.Reports != nil && (m.Reports.state != "" || m.Reports.spawn != "")
}

// Deliver hands the reports to the reporter, whose error becomes the fault. It may
// wait for Redis, so the caller holds no lock. saved is as for Reporter.Checkpoint.
func (m *Message) Deliver(to handler.Reporter, saved func()) {
	if m.Reports == nil {
		return
	}
	if err := m.Reports.deliver(to, saved); err != nil {
		m.fail(err.Error(), m.Answers())
	}
	m.Reports = nil
}

func (m *Message) fail(reason string, answers bool) {
	m.Fault = reason
	if answers {
		m.Answer = handler.Failure(handler.Failed, "", reason)
	}
}

// WorkerNews is what a long-lived worker says about itself.
type WorkerNews struct {
	Ready, Retiring bool
	// Controlled says that the worker speaks protocol 2, and so gets control lines.
	Controlled bool
	// Concurrency is how many jobs it can run at once, or 0 if it has not said.
	Concurrency int
	// Ignored explains the parts of the ready line that make no sense.
	Ignored []string
}

func (m *members) workerNews() *WorkerNews {
	news := WorkerNews{Ready: m.ready == "true", Retiring: m.retiring == "true"}
	switch version, _ := wholeNumber(m.protocol); {
	case version == 2:
		news.Controlled = true
	case version != 1 && m.protocol != "":
		news.Ignored = append(news.Ignored, fmt.Sprintf(
			`"protocol":%s is unknown, so the worker gets no control lines: this jobd speaks 1 and 2`, show(m.protocol)))
	}
	if n, ok := wholeNumber(m.concurrency); ok && n > 0 {
		news.Concurrency = int(min(n, math.MaxInt32))
	} else if m.concurrency != "" {
		news.Ignored = append(news.Ignored, fmt.Sprintf(`"concurrency":%s is not a whole number from 1`, show(m.concurrency)))
	}
	return &news
}

// Reports is the raw members of a line that go to a job's handler.Reporter.
type Reports struct{ progress, note, log, spawn, children, state string }

// deliver stores the state last, since it may count on the children of its line.
func (r *Reports) deliver(to handler.Reporter, saved func()) error {
	r.deliverProgress(to)
	if r.log != "" {
		to.Log(Clip(text(r.log), MaxLog))
	}
	for _, children := range []string{r.spawn, r.children} {
		if children == "" {
			continue
		}
		if err := to.Spawn([]byte(children)); err != nil {
			return err
		}
	}
	if r.state == "" {
		return nil
	}
	return to.Checkpoint([]byte(r.state), saved)
}

// deliverProgress makes the best of what it is given, since no job should fail for its progress.
func (r *Reports) deliverProgress(to handler.Reporter) {
	var share *float64
	var note *string
	if r.progress != "" {
		if n, err := strconv.ParseFloat(text(r.progress), 64); (err == nil || errors.Is(err, strconv.ErrRange)) && !math.IsNaN(n) {
			share = new(min(max(n, 0), 1))
		} else {
			to.Log(fmt.Sprintf(`jobd ignored "progress":%s: give a number from 0 to 1`, show(r.progress)))
		}
	}
	if r.note != "" {
		note = new(Clip(text(r.note), MaxNote))
	}
	if share != nil || note != nil {
		to.Progress(share, note)
	}
}

// message is what the members of a valid object say.
func (m *members) message(into *Message) {
	into.Seq, _ = wholeNumber(m.seq)
	if m.ready == "true" || m.retiring == "true" {
		into.Worker = m.workerNews()
	}
	answers, children, state := m.answers(), "", ""
	if answers {
		var err error
		if children, err = m.answer(&into.Answer); err != nil {
			into.fail(err.Error(), true)
			return
		}
	} else {
		state = m.checkpoint()
	}
	if m.spawn != "" && !strings.HasPrefix(m.spawn, "[") {
		into.fail(`"spawn" is `+show(m.spawn)+`, not a list: write "spawn":[job, …]`, answers)
	} else if children != "" || state != "" || m.progress != "" || m.note != "" || m.log != "" || m.spawn != "" {
		into.Reports = &Reports{m.progress, m.note, m.log, m.spawn, children, state}
	}
}
