package config

import (
	"fmt"
	"time"
)

const (
	defaultBatchWait = 50 * time.Millisecond
	maxBatchWait     = 10 * time.Minute
)

// Batch is how many jobs a command or a URL gets in one call. A Size of 0 means that there are no batches.
type Batch struct {
	Size int
	// Wait is how long the first job of a call waits for others.
	Wait time.Duration
}

// Slots is how many jobs an instance may have at once. With batches, Concurrency counts calls.
func (q Queue) Slots() int { return q.Concurrency * max(1, q.Batch.Size) }

var batchSettings = section[Batch]{
	"size": {read: func(b *Batch, v value) error { return v.integer(&b.Size, 1, maxConcurrency) }},
	"wait": {read: func(b *Batch, v value) error { return v.duration(&b.Wait, 0, maxBatchWait) }},
}

func readBatch(q *Queue, v value) error {
	const fix = "write it like {size: 100, wait: 50ms}"
	if v.node.Value != "" && v.node.Tag != nullTag {
		return v.reject(v.node.Value, "is not a size and a wait", fix)
	}
	q.Batch = Batch{Wait: defaultBatchWait}
	if _, err := batchSettings.read(&q.Batch, v); err != nil {
		return err
	}
	if q.Batch.Size == 0 {
		return v.fail("has no size", fix)
	}
	return nil
}

// checkBatch checks a batch against the handler's other settings.
func checkBatch(q *Queue, given []entry) error {
	batch, set := find(given, "batch")
	if !set {
		return nil
	}
	if e, set := find(given, "envelope"); set && !q.Envelope {
		return e.fail("cannot be false with batch, whose calls always have whole job lines", "remove envelope")
	}
	if q.Slots() > maxConcurrency {
		return batch.fail(fmt.Sprintf("%d calls of %d jobs are %d jobs at once, and the most is %d", q.Concurrency, q.Batch.Size, q.Slots(), maxConcurrency),
			fmt.Sprintf("lower size, or set concurrency to %d or less", maxConcurrency/q.Batch.Size))
	}
	return nil
}
