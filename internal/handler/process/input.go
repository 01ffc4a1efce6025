package process

// keptBuffer bounds the write buffers that a worker holds on to after a large job.
const keptBuffer = 256 << 10

// sent is how many bytes have left the outbox. It needs the pool's mutex.
func (w *worker) sent() int64 { return w.queued - int64(len(w.outbox)) }

// send takes the outbox with a line appended. It needs the pool's mutex.
func (w *worker) send(outbox []byte) {
	if len(w.outbox) == 0 && !w.served {
		w.wakeWriter()
	}
	w.queued += int64(len(outbox) - len(w.outbox))
	w.outbox = outbox
}

func (w *worker) wakeWriter() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// serve says that the caller will call writeNow once it has released the pool's mutex, which this needs.
// That spares the lines a wait for the writer's goroutine. It returns false if the caller is not to.
func (w *worker) serve() bool {
	if w.guest != nil || w.served {
		return false
	}
	w.served = true
	return true
}

// writeNow writes as much of the outbox as the process takes without a wait, and leaves the rest to the writer.
func (w *worker) writeNow() {
	free := w.writing.TryLock()
	if free {
		defer w.writing.Unlock()
	}
	w.pool.mu.Lock()
	if w.served = false; free && len(w.unwritten) == 0 {
		w.takeOutbox()
	} else {
		free = false
	}
	w.pool.mu.Unlock()
	if free && len(w.unwritten) > 0 {
		w.wrote(w.peer.(*Child).TryWrite(w.unwritten))
	}
	if !free || len(w.unwritten) > 0 {
		w.wakeWriter()
	}
}

// takeOutbox needs both mutexes, and all that it took before to have been written.
func (w *worker) takeOutbox() {
	w.batch, w.outbox = w.outbox, w.batch[:0]
	w.unwritten = w.batch
}

func (w *worker) wrote(n int) {
	if w.unwritten = w.unwritten[n:]; len(w.unwritten) == 0 && cap(w.batch) > keptBuffer {
		w.batch, w.unwritten = nil, nil
	}
}

// write is the writer. It sends the outbox until the process ends.
func (w *worker) write() {
	for {
		select {
		case <-w.wake:
		case <-w.stopped:
			return
		}
		if w.writeAll() != nil {
			return
		}
	}
}

func (w *worker) writeAll() error {
	w.writing.Lock()
	defer w.writing.Unlock()
	if err := w.writeBatch(); err != nil {
		return err
	}
	w.pool.mu.Lock()
	w.takeOutbox()
	w.pool.mu.Unlock()
	return w.writeBatch()
}

func (w *worker) writeBatch() error {
	if len(w.unwritten) == 0 {
		return nil
	}
	if w.guest != nil {
		defer w.watchWrite()()
	}
	n, err := w.peer.Write(w.unwritten)
	w.wrote(n)
	return err
}

// taken is the peer's Taken. The process has ended, so a later write adds nothing.
func (w *worker) taken() int64 {
	w.writing.Lock()
	defer w.writing.Unlock()
	return w.peer.Taken()
}
