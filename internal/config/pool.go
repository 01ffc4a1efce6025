package config

import (
	"fmt"
	"maps"
	"slices"

	"jobd/internal/job"
)

const maxWeight = 1000

// isHandlerSetting reports whether a queue's setting describes its handler, and so belongs to its pool if it has one.
func isHandlerSetting(name string) bool {
	return slices.Contains(anyHandler, name) || queueSettings[name].handlers != nil
}

// namedPool is a pool and where the file has it.
type namedPool struct {
	entry
	settings Queue
}

func readPools(_ *Config, v value) error {
	entries, err := v.entries()
	if err != nil {
		return err
	}
	for _, e := range entries {
		if job.CheckQueueName(e.name) != nil {
			e.path = v.path
			return e.reject(e.name, "is not a pool's name", `use letters, digits, "_", "-" or "."`)
		}
		given, err := e.entries()
		if err != nil {
			return err
		}
		for _, setting := range given {
			if _, known := queueSettings[setting.name]; known && setting.name != "concurrency" && !isHandlerSetting(setting.name) {
				return setting.fail("is not a pool's setting", "a pool has only a handler and a concurrency, so move it to each queue")
			}
		}
		pool := namedPool{entry: e, settings: defaultQueue}
		if err := readHandler(&pool.settings, e, given); err != nil {
			return err
		}
		v.pools[e.name] = pool
	}
	return nil
}

// readPooled reads a queue that names a pool. It gets a copy of the pool's handler.
func readPooled(q *Queue, named entry, given []entry) error {
	name, err := named.text()
	if err != nil {
		return err
	}
	pool, found := named.pools[name]
	if !found {
		fix := `add it under "pools:"`
		if near := nearest(shownName(name), slices.Sorted(maps.Keys(named.pools))); near != "" {
			fix = `did you mean "` + near + `"?`
		}
		return named.reject(name, "is not a pool", fix)
	}
	for _, e := range given {
		if isHandlerSetting(e.name) {
			return e.fail("does not apply to a queue in a pool", "move it to the pool "+name+", or take the queue out of that")
		}
	}
	*q = pool.settings
	q.Pool, q.Weight = name, 1
	if err := queueSettings.applyAll(q, given); err != nil {
		return err
	}
	if e, _ := find(given, "concurrency"); q.Concurrency > pool.settings.Concurrency {
		return e.fail(fmt.Sprintf("%d is more than the %d of the pool %s, whose slots it caps", q.Concurrency, pool.settings.Concurrency, name),
			"lower it, or raise the pool's")
	}
	return nil
}

// addPools checks the pools against the queues, and adds them to the configuration.
func (s *source) addPools(c *Config) error {
	for _, name := range slices.Sorted(maps.Keys(s.pools)) {
		pool := s.pools[name]
		if len(c.QueuesOf(name)) == 0 {
			return pool.fail("has no queue", `add "pool: `+name+`" to one, or remove the pool`)
		}
		if q, taken := c.Queues[name]; taken && q.Pool != name {
			return pool.fail("has the name of a queue that is not in it", "rename one of them, so that commands can tell them apart")
		}
		if c.Pools == nil {
			c.Pools = map[string]Queue{}
		}
		c.Pools[name] = pool.settings
	}
	return nil
}

// QueuesOf lists the queues of a pool, in the order of their names.
func (c *Config) QueuesOf(pool string) (names []string) {
	for name, q := range c.Queues {
		if q.Pool == pool {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
