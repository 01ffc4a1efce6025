package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"jobd/internal/fleet"
	"jobd/internal/job"
	"jobd/internal/sleep"
	"jobd/internal/store"
)

const (
	// RestartWait is how long a restart is waited for, unless the operator says otherwise.
	RestartWait = 2 * time.Minute
	restartPoll = 200 * time.Millisecond
)

// The reasons why a restart does not begin.
var (
	ErrUnserved  = errors.New("no instance serves a queue or a pool")
	ErrNoProcess = errors.New("has no process handler")
)

// RestartOutcome is what became of a restart on one instance.
type RestartOutcome string

// The outcomes. With RestartFailed the old workers go on, and with RestartUnknown either may be serving.
const (
	RestartReady   RestartOutcome = "ready"
	RestartFailed  RestartOutcome = "failed"
	RestartSkipped RestartOutcome = "skipped"
	RestartUnknown RestartOutcome = "unknown"
)

// InstanceRestart is one instance's part in a Restart.
type InstanceRestart struct {
	Instance string         `json:"instance"`
	Outcome  RestartOutcome `json:"outcome"`
	Reason   string         `json:"reason,omitempty"`

	settled bool
}

func (r *InstanceRestart) settle(outcome RestartOutcome, reason string) {
	r.Outcome, r.Reason, r.settled = outcome, reason, true
}

// Restart is the replacement of a queue's or a pool's worker processes across the fleet.
type Restart struct {
	Name string `json:"name"`
	// Queues is those whose workers are replaced, which in a pool is all of its queues.
	Queues    []string          `json:"queues"`
	Instances []InstanceRestart `json:"instances"`
}

// PlanRestart finds the instances that a restart concerns, and changes nothing.
func PlanRestart(ctx context.Context, db *store.Store, name string) (*Restart, error) {
	instances, err := fleet.Instances(ctx, db)
	if err != nil {
		return nil, fmt.Errorf("list the instances: %w", err)
	}
	r := &Restart{Name: name}
	for _, in := range instances {
		queues, part := in.Sharing(name), InstanceRestart{Instance: in.Name, Outcome: RestartUnknown}
		switch {
		case in.Revoked || len(queues) == 0:
			continue
		case in.Workers == nil:
			part.settle(RestartFailed, "its jobd is too old for this: restart the instance")
		case !slices.Contains(in.Workers.Process, queues[0]):
			part.settle(RestartSkipped, "it has no process handler for "+name)
		}
		r.Queues, r.Instances = append(r.Queues, queues...), append(r.Instances, part)
	}
	r.Queues = slices.Compact(slices.Sorted(slices.Values(r.Queues)))
	switch {
	case len(r.Instances) == 0:
		return r, fmt.Errorf("%w named %q: check the name, and that `jobd serve` is running", ErrUnserved, name)
	case r.count(RestartSkipped) == len(r.Instances):
		return r, fmt.Errorf("%s %w, so jobd has no workers to restart: a command starts anew for each job, and a url or a remote worker is restarted where it runs", name, ErrNoProcess)
	}
	return r, nil
}

// Run asks each instance, and waits until all have answered or ctx ends. It outlasts a short outage of Redis.
func (r *Restart) Run(ctx context.Context, db *store.Store) {
	request := fleet.Request{ID: job.NewRef(), Name: r.Name}
	for {
		err := r.poll(ctx, db, request)
		for i := range r.Instances {
			if part := &r.Instances[i]; !part.settled && err != nil && (ctx.Err() == nil || part.Reason == "") {
				part.Reason = "cannot use Redis: " + err.Error()
			}
		}
		if err != nil && !store.Transient(err) || !slices.ContainsFunc(r.Instances, func(part InstanceRestart) bool { return !part.settled }) {
			return
		}
		if sleep.For(ctx, restartPoll); ctx.Err() != nil {
			return
		}
	}
}

func (r *Restart) poll(ctx context.Context, db *store.Store, request fleet.Request) error {
	instances, err := fleet.Instances(ctx, db)
	for i := 0; err == nil && i < len(r.Instances); i++ {
		part := &r.Instances[i]
		if part.settled {
			continue
		}
		at := slices.IndexFunc(instances, func(in fleet.Instance) bool { return in.Name == part.Instance })
		if at < 0 || instances[at].Revoked || instances[at].Workers == nil {
			part.settle(RestartUnknown, "it has stopped or lost its lease; if it is still running, repeat the restart")
			continue
		}
		switch answer, taken := instances[at].Workers.Answers[request.ID]; {
		case answer.Error != "":
			part.settle(RestartFailed, answer.Error)
		case answer.Done:
			part.settle(RestartReady, "")
		case taken:
			part.Reason = "its new workers were still starting when the wait ended"
		default:
			part.Reason = "it had not taken the request when the wait ended, and may yet"
			if !slices.Contains(instances[at].Requests, request) {
				err = fleet.Ask(ctx, db, part.Instance, request)
			}
		}
	}
	return err
}

// Err is nil if every instance that has such workers has replaced them.
func (r *Restart) Err() error {
	if left := r.count(RestartFailed) + r.count(RestartUnknown); left > 0 {
		return fmt.Errorf("the new workers of %s are not known to be serving on %d of %d instances", r.Name, left, left+r.count(RestartReady))
	}
	return nil
}

func (r *Restart) count(outcome RestartOutcome) (n int) {
	for _, part := range r.Instances {
		if part.Outcome == outcome {
			n++
		}
	}
	return n
}
