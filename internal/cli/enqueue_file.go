package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"jobd/internal/job"
	"jobd/internal/plaintext"
	"jobd/internal/queue"
	"jobd/internal/store"
)

// many enqueues a job for each line of --file.
func (e *enqueueCommand) many(cmd *cobra.Command, queueName string, d *draft) error {
	in, name := os.Stdin, "stdin"
	if e.file != "-" {
		f, err := os.Open(e.file)
		if err != nil {
			return usagef("--file: %w", err)
		}
		defer f.Close()
		in, name = f, e.file
	}
	db, _, err := e.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()

	total, err := validate(in, d)
	if err != nil {
		return fmt.Errorf("%s: %w\nNothing was enqueued", name, err)
	}
	warnIfFutile(cmd.Context(), db, queueName, d.fields)

	ctx, stop := interruptible(cmd.Context())
	defer stop()
	u := upload{queue: queue.New(db, queueName), bar: newProgressBar(total, isTerminal(os.Stderr) && !isTerminal(in))}
	err = u.run(ctx, in, d)
	u.queue.NoteSent(ctx) // The queue was still empty at the warning.
	_ = u.bar.Exit()
	_ = u.bar.Clear()

	if err == nil && u.enqueued+u.duplicates == 1 && u.array {
		warnf("warning: %s is one JSON array, so one job holds it all; %s", name, splitArray)
	}

	var printErr error
	switch {
	case e.json:
		report := map[string]any{"queue": queueName, "enqueued": u.enqueued, "last_line": u.lastLine}
		if d.fields.Unique != "" {
			report["duplicates"] = u.duplicates
		}
		printErr = printJSON(report)
	case err == nil && u.duplicates > 0:
		printErr = printf("Enqueued %s on %s, and dropped %s.", plaintext.Count(u.enqueued, "job"), queueName, plaintext.Count(u.duplicates, "duplicate"))
	case err == nil:
		printErr = printf("Enqueued %s on %s.", plaintext.Count(u.enqueued, "job"), queueName)
	}
	switch {
	case err == nil:
		return printErr
	case u.lastLine == 0:
		return fmt.Errorf("%s: %w\nEnqueued 0 jobs before that", name, err)
	}
	return fmt.Errorf("%s: %w\nEnqueued %s before that, up to line %d; go on from line %d",
		name, err, plaintext.Count(u.enqueued, "job"), u.lastLine, u.lastLine+1)
}

// validate checks a regular file in full, rewinds it and returns its number of jobs.
// A stream can be read only once, and gives -1.
func validate(in *os.File, d *draft) (int, error) {
	info, err := in.Stat()
	if err != nil {
		return 0, err
	}
	if info.IsDir() {
		return 0, usagef("it is a folder: name a file of JSON Lines")
	}
	if !info.Mode().IsRegular() {
		return -1, nil
	}
	start, err := in.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	total := 0
	if err := d.eachJob(in, func(int, *job.Job) error { total++; return nil }); err != nil {
		return 0, err
	}
	_, err = in.Seek(start, io.SeekStart)
	return total, err
}

func newProgressBar(total int, visible bool) *progressbar.ProgressBar {
	return progressbar.NewOptions(total,
		progressbar.OptionSetVisibility(visible && total != 0),
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription("enqueuing"),
		progressbar.OptionShowCount(),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)
}

// upload sends batches one at a time, so that what is enqueued is always the start of the input.
type upload struct {
	queue      *queue.Queue
	bar        *progressbar.ProgressBar
	enqueued   int
	duplicates int
	lastLine   int
	array      bool // The last payload is a JSON array.
}

func (u *upload) run(ctx context.Context, in io.Reader, d *draft) error {
	batches := make(chan batch, 1)
	b := &batcher{in: in, out: batches, done: ctx.Done(), overhead: job.MaxSize - d.maxPayload}
	var readErr error
	// After a failure this goroutine is not waited for: nothing can interrupt a read of stdin.
	go func() {
		defer close(batches)
		readErr = d.eachJob(b, b.add)
		if err := b.flush(); readErr == nil {
			readErr = err
		}
	}()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case next, more := <-batches:
			if !more {
				return readErr
			}
			// A signal must not cut a call short, or the count would be a guess.
			if err := u.send(context.WithoutCancel(ctx), next); err != nil {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

func (u *upload) send(ctx context.Context, b batch) error {
	err := u.queue.Enqueue(ctx, b.jobs...)
	if err != nil && !errors.Is(err, store.ErrUnreplicated) {
		fate := "may or may not be stored (all of them or none)"
		if !errors.Is(err, queue.ErrInDoubt) {
			fate = "were refused"
		}
		return fmt.Errorf("lines %d to %d %s: %w", b.firstLine, b.lastLine, fate, err)
	}
	for _, j := range b.jobs {
		if j.DuplicateOf == "" {
			u.enqueued++
		} else {
			u.duplicates++
		}
	}
	u.lastLine, u.array = b.lastLine, bytes.HasPrefix(b.jobs[len(b.jobs)-1].Payload, []byte("["))
	_ = u.bar.Add(len(b.jobs))
	if err != nil {
		return fmt.Errorf("lines %d to %d are in the queue, but %w", b.firstLine, b.lastLine, err)
	}
	return nil
}

type batch struct {
	jobs                []*job.Job
	size                int
	firstLine, lastLine int
}

// batcher gathers jobs into batches. It is also the reader of their input, so that
// it can hand over what it has before each read, which may block for any time.
type batcher struct {
	in       io.Reader
	out      chan<- batch
	done     <-chan struct{}
	overhead int // an entry's bytes, at most, apart from its payload
	open     batch
}

func (b *batcher) Read(p []byte) (int, error) {
	if err := b.flush(); err != nil {
		return 0, err
	}
	return b.in.Read(p)
}

func (b *batcher) add(line int, j *job.Job) error {
	size := len(j.Payload) + b.overhead
	if len(b.open.jobs) == queue.MaxBatch || b.open.size+size > queue.MaxBatchBytes {
		if err := b.flush(); err != nil {
			return err
		}
	}
	if len(b.open.jobs) == 0 {
		b.open.firstLine = line
	}
	b.open.jobs, b.open.size, b.open.lastLine = append(b.open.jobs, j), b.open.size+size, line
	return nil
}

func (b *batcher) flush() error {
	if len(b.open.jobs) == 0 {
		return nil
	}
	select {
	case b.out <- b.open:
		b.open = batch{}
		return nil
	case <-b.done:
		return context.Canceled
	}
}
