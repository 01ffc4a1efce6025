package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/store"
	"jobd/internal/tracing"
	"jobd/internal/web/auth"
)

// receipt is what became of one job that was sent.
type receipt struct {
	Queue       string      `json:"queue"`
	ID          string      `json:"id"`
	Ref         string      `json:"ref"`
	Signal      string      `json:"signal,omitempty"`
	Outcome     job.Outcome `json:"outcome,omitempty"`
	DuplicateOf string      `json:"duplicate_of,omitempty"`
	Warning     string      `json:"warning,omitempty"`
}

func receiptFor(queueName string, j *job.Job) receipt {
	r := receipt{Queue: queueName, ID: j.Name(), Ref: j.Ref, Signal: j.Signal, DuplicateOf: j.DuplicateOf}
	if j.DuplicateOf != "" {
		r.Outcome = job.Duplicate
	}
	return r
}

// accepted is what an enqueue stored. It holds no payloads, so a wait does not either.
type accepted struct {
	Jobs    []receipt `json:"jobs"`
	Warning string    `json:"warning,omitempty"`
	status  int
	list    bool
}

// stored reads an enqueue's error. Unreplicated jobs will run, so that is not
// answered as an error, which would have the client send them again.
func stored(err error) (status int, warning string, _ error) {
	if errors.Is(err, store.ErrUnreplicated) {
		return http.StatusAccepted, err.Error(), nil
	}
	return http.StatusCreated, "", err
}

// store enqueues entries, for a route that has no time limit of its own.
func (s *server) store(c *call, jobs ...*job.Job) (status int, warning string, err error) {
	ctx, cancel := context.WithTimeout(c.ctx, quickTime)
	defer cancel()
	if status, warning, err = stored(c.q.Enqueue(ctx, jobs...)); err == nil {
		warning = strings.Trim(warning+"; "+s.unservedWarning(c, jobs...), "; ")
	}
	return status, warning, err
}

func (s *server) enqueue(c *call) error {
	wait := c.duration("wait", maxWait)
	if c.bad != nil {
		return c.bad
	}
	if wait > 0 {
		if err := s.waits.enter(c.ctx, 0); err != nil {
			return err
		}
		defer s.waits.leave()
	}
	a, err := s.accept(c, wait > 0)
	if err != nil {
		return err
	}
	if a.list {
		return c.reply(a.status, a)
	}
	r := a.Jobs[0]
	r.Warning = a.Warning
	if wait == 0 || r.DuplicateOf != "" {
		return c.reply(a.status, r)
	}

	ctx, stop := s.untilShutdown(c.ctx)
	defer stop()
	ctx, release := c.caller.While(ctx, auth.Enqueue, c.q.Name())
	defer release()
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	record, err := c.q.Await(ctx, r.Ref)
	if err == nil {
		sendJSON(c.w, http.StatusOK, record.Encode())
		return nil
	}
	why := err.Error()
	if s.Stopping.Err() != nil {
		why = "this instance is shutting down"
	} else if refusal := c.caller.Check(auth.Enqueue, c.q.Name()); refusal != nil {
		why = refusal.Error()
	} else if ctx.Err() != nil {
		why = "no outcome after " + job.FormatDuration(wait)
	}
	r.Warning = strings.TrimSuffix("stopped waiting for the job, which stays enqueued: "+why+"; "+r.Warning, "; ")
	return c.reply(http.StatusAccepted, r)
}

// readBody reads a body of up to maxBody. Unless it fails, the caller calls release once it is done with the body.
func (s *server) readBody(c *call) (_ []byte, release func(), _ error) {
	if encoding := c.r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, nil, invalid("Content-Encoding is %.40q: send the JSON as it is", encoding)
	}
	if c.r.ContentLength > maxBody {
		return nil, nil, bodyFailure(&http.MaxBytesError{})
	}
	var body bytes.Buffer
	body.Grow(int(min(max(0, c.r.ContentLength), smallBody+1)) + bytes.MinRead)
	source := http.MaxBytesReader(c.w, c.r.Body, maxBody)
	_, err := body.ReadFrom(io.LimitReader(source, smallBody+1))
	if release = func() {}; err == nil && body.Len() > smallBody {
		if err := s.largeBodies.enter(c.ctx, gateTime); err != nil {
			return nil, nil, err
		}
		release = s.largeBodies.leave
		body.Grow(int(max(0, c.r.ContentLength)))
		_, err = body.ReadFrom(source)
	}
	if err != nil {
		release()
		return nil, nil, bodyFailure(err)
	}
	return body.Bytes(), release, nil
}

// accept reads the body and enqueues its jobs.
func (s *server) accept(c *call, reply bool) (*accepted, error) {
	body, release, err := s.readBody(c)
	if err != nil {
		return nil, err
	}
	defer release()

	text := bytes.TrimLeft(bytes.TrimPrefix(body, []byte("\ufeff")), " \t\r\n")
	a := &accepted{Jobs: []receipt{}, status: http.StatusOK, list: bytes.HasPrefix(text, []byte("["))}
	jobs := make([]*job.Job, 1)
	producer := tracing.Producer(c.r.Header.Get(handler.TraceParentHeader), strings.Join(c.r.Header[handler.TraceStateHeader], ","))
	switch {
	case a.list && reply:
		return nil, invalid("wait is for one job: leave it out with a list")
	case a.list:
		jobs, err = parseList(text, c.q.Name(), producer)
	default:
		jobs[0], err = parseJob(body, c.q.Name(), producer)
	}
	if err != nil || len(jobs) == 0 {
		return a, err
	}
	if err := mayEnqueue(c.caller, c.q.Name(), jobs, reply); err != nil {
		return nil, err
	}
	if jobs[0].Reply = reply; reply && jobs[0].Signal != "" {
		return nil, invalid("wait is for a job, and a signal has no result: leave it out")
	}

	status, warning, err := s.store(c, jobs...)
	for _, j := range jobs {
		if a.Jobs = append(a.Jobs, receiptFor(c.q.Name(), j)); j.DuplicateOf == "" {
			a.status, a.Warning = status, warning
		}
	}
	return a, err
}

func bodyFailure(err error) error {
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return tooLarge("the body is over the limit of %d MiB: send fewer jobs at once, or store the data elsewhere and pass its address", maxBody>>20)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return failf(http.StatusRequestTimeout, "slow_body", "the body took too long to arrive, and nothing was enqueued")
	}
	return invalid("the body cannot be read: %v", err)
}

func parseJob(entry []byte, queueName string, producer *job.Trace) (*job.Job, error) {
	// bookkeeping is room for the ref and the times that an enqueue adds.
	const bookkeeping = 256
	j, err := job.Parse(entry)
	if err != nil {
		return nil, invalid("%v", err)
	}
	j.SetProducer(producer)
	switch {
	case j.Queue != "" && j.Queue != queueName:
		return nil, invalid(`"queue" is %q but the path says %q: leave the field out`, j.Queue, queueName)
	case len(entry) > smallBody && len(j.Encode())+bookkeeping > job.MaxSize:
		return nil, tooLarge("with its bookkeeping the job is over the limit of %d MiB: store the data elsewhere and pass its address", job.MaxSize>>20)
	}
	// A copy of another job is a new job, with a ref of its own and no place in that job's tree.
	j.Bookkeeping, j.Workflow = job.Bookkeeping{}, job.Workflow{}
	return j, nil
}

func parseList(text []byte, queueName string, producer *job.Trace) ([]*job.Job, error) {
	var jobs []*job.Job
	for entry, err := range job.Entries(text) {
		switch {
		case errors.Is(err, job.ErrListEnd):
			return nil, invalid(`the list has to end the body, with "]"; none of its jobs was enqueued`)
		case len(jobs) == maxList:
			return nil, tooLarge("the list has more than %d jobs: send it in parts", maxList)
		case err != nil:
			return nil, invalid("job %d of the list is not JSON (%v); none was enqueued", len(jobs)+1, err)
		}
		j, err := parseJob(entry, queueName, producer)
		if err != nil {
			f := explain(err)
			return nil, failf(f.status, f.Code, "job %d of the list: %v; none was enqueued", len(jobs)+1, err)
		}
		jobs = append(jobs, j)
	}
	return jobs, nil
}
