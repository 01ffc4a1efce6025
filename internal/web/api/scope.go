package api

import (
	"fmt"
	"slices"

	"jobd/internal/admin"
	"jobd/internal/job"
	"jobd/internal/web/auth"
)

// mayEnqueue refuses a job through which a scoped token would reach a queue that it does
// not cover, or get a result that is not its own.
func (c *call) mayEnqueue(jobs []*job.Job, waits bool) error {
	if c.caller.Name() == "" {
		return nil
	}
	t, err := c.caller.Scope()
	for i := 0; err == nil && i < len(jobs); i++ {
		err = jobs[i].Walk(c.q.Name(), func(j *job.Job, queue string) error { return mayAdd(t, j, queue, waits) })
	}
	return err
}

func mayAdd(t auth.ScopedToken, j *job.Job, queue string, waits bool) error {
	if err := t.Check(auth.Enqueue, queue); err != nil {
		return err
	}
	var why string
	switch {
	case j.HasBookkeeping():
		return fmt.Errorf(`%w: a stage or a child has "jobd", "workflow" or "signalled", which only jobd writes: leave them out`, auth.ErrForbidden)
	case j.Cache != "":
		why = `a job with "cache" gets other jobs' results`
	case waits && j.ID != "" && j.Signal == "":
		why = `a job with "id" gets the signals for that id, and wait would show what it makes of them`
	default:
		return nil
	}
	if err := t.Check(auth.Read, queue); err != nil {
		return fmt.Errorf("%w (%s)", err, why)
	}
	return nil
}

// narrow leaves in an overview of some queues nothing about the rest of the fleet.
func narrow(o *admin.Overview, queues []string) {
	instances := o.Instances[:0]
	for _, in := range o.Instances {
		in.Cron = nil
		if in.Queues = slices.DeleteFunc(in.Queues, func(name string) bool { return !slices.Contains(queues, name) }); len(in.Queues) > 0 {
			instances = append(instances, in)
		}
	}
	o.Instances, o.Leader, o.ScheduledJobs = instances, "", 0
}
