package daemon

import (
	"fmt"
	"slices"
	"time"

	"jobd/internal/config"
	"jobd/internal/handler/remote"
)

// remoteWorkers is the API's way to the instance's remote handlers.
type remoteWorkers struct {
	*remote.Hub
	config func() *config.Config
}

// CheckTarget implements api.Remote.
func (r remoteWorkers) CheckTarget(t remote.Target) error {
	c, name := r.config(), poolName{pool: t.Pool, queue: t.Queue}
	q, isQueue := c.Queues[t.Queue]
	_, isPool := c.Pools[t.Pool]
	switch {
	case !isQueue && !isPool:
		return fmt.Errorf("this instance's configuration has no %s %.100q: check the name, or add it with `remote: true`", name.field().Key, name.field().String)
	case !name.settings(c).Remote:
		return fmt.Errorf("the %s takes no remote workers: give it `remote: true` in place of its handler", name)
	case q.Pool != "":
		return fmt.Errorf("the %s is in a pool, whose workers get the jobs of all its queues: use --pool %s", name, q.Pool)
	}
	return nil
}

func (d *daemon) remoteOptions(c *config.Config, name poolName) remote.Options {
	return remote.Options{
		Target: remote.Target{Pool: name.pool, Queue: name.queue}, Queues: name.queues(c), Concurrency: name.settings(c).Concurrency,
		Timing: remote.NewTiming(min(d.Config.Lease, name.shortestLockTTL(c))),
	}
}

func (d *daemon) queuesWithNoWorker() (queues []string) {
	for queue, n := range d.remote.Workers() {
		if n == 0 {
			queues = append(queues, queue)
		}
	}
	slices.Sort(queues)
	return queues
}

// stopTime is the longest that an urgent stop of a queue's job takes.
func (d *daemon) stopTime(c *config.Config, queue string) time.Duration {
	name := poolOf(c, queue)
	if name.settings(c).Remote {
		return d.remoteOptions(c, name).Timing.StopTime()
	}
	return d.poolKillGrace(c, name) * 3 / 2
}
