package jobdtest

import (
	"encoding/json"
	"slices"

	"jobd.example/sdk/jobd"
)

// enqueue takes a job from a handler's client. A signal also reaches the job that it is for.
func (d *daemon) enqueue(job jobd.Job) {
	if e, err := entryOf(job); err == nil && e.Signal != "" {
		d.keepSignal(e)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.trace.Enqueued = append(d.trace.Enqueued, job)
}

func (d *daemon) keepSignal(e entry) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.signals = append(d.signals, e)
}

// takeSignal removes the oldest signal of that name for the job, and returns its value.
func (d *daemon) takeSignal(job jobd.JobInfo, name string) (json.RawMessage, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, e := range d.signals {
		if e.Signal == name && (e.ID == "" || e.Queue == job.Queue && (e.ID == job.ID || e.ID == job.Ref)) {
			d.signals = slices.Delete(d.signals, i, i+1)
			return e.Payload, true
		}
	}
	return nil, false
}
