package trigger

import (
	"slices"
	"sync"
)

// A buffer refuses messages once it holds this much.
const (
	maxBuffered      = 100_000
	maxBufferedBytes = 32 << 20
)

// buffer holds a channel's messages, in order, for one taker.
type buffer struct {
	mu       sync.Mutex
	changed  sync.Cond
	messages []Message
	bytes    int
	closed   bool
}

func newBuffer() *buffer {
	b := &buffer{}
	b.changed.L = &b.mu
	return b
}

// add reports false if the buffer is full.
func (b *buffer) add(m Message) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.messages) >= maxBuffered || b.bytes >= maxBufferedBytes {
		return false
	}
	b.messages, b.bytes = append(b.messages, m), b.bytes+len(m.Body)
	b.changed.Signal()
	return true
}

// take waits for the next batch. It returns nil once the buffer is closed and empty.
func (b *buffer) take() []Message {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.messages) == 0 {
		if b.closed {
			return nil
		}
		b.changed.Wait()
	}
	batch := slices.Clone(b.messages[:batchLen(b.messages)])
	clear(b.messages[:len(batch)])
	b.messages = b.messages[len(batch):]
	for i := range batch {
		b.bytes -= len(batch[i].Body)
	}
	return batch
}

func (b *buffer) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.changed.Signal()
}
