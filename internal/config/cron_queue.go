package config

import (
	"cmp"
	"slices"

	"jobd/internal/cron"
)

// cronQueue is the queue of a cron entry that has its own command or url.
type cronQueue struct {
	named    entry
	settings []entry
	entry    *cron.Entry
}

// readFileEntry reads a cron entry of the file, which may have the settings of a queue beside its own.
func readFileEntry(named entry) (*cron.Entry, error) {
	given, err := named.entries()
	if err != nil {
		return nil, err
	}
	var own, forQueue []entry
	for _, e := range given {
		if _, ok := cronSettings[e.name]; ok {
			own = append(own, e)
		} else if _, ok := queueSettings[e.name]; ok {
			forQueue = append(forQueue, e)
		} else {
			return nil, e.fail("unknown setting", suggest(e.name, slices.Concat(cronSettings.names(), queueSettings.names())))
		}
	}
	if len(forQueue) == 0 {
		return readCronEntry(named, own, "")
	}
	if err := checkCronHandler(own, forQueue); err != nil {
		return nil, err
	}
	read, err := readCronEntry(named, own, named.name)
	if err == nil {
		named.cronQueues = append(named.cronQueues, cronQueue{named, forQueue, read})
	}
	return read, err
}

// checkCronHandler requires that an entry with a queue's settings has a handler, and names no other queue.
func checkCronHandler(own, forQueue []entry) error {
	if process, ok := find(forQueue, "process"); ok {
		return process.fail("does not belong in a cron entry", `use command, or give the process a queue under "queues:" and name that with queue`)
	}
	handler := slices.IndexFunc(forQueue, func(e entry) bool { return slices.Contains(anyHandler, e.name) })
	if handler < 0 {
		return forQueue[0].fail("applies only to an entry with its own command or url",
			`put one in place of queue, or move the setting to the queue under "queues:"`)
	}
	if queue, ok := find(own, "queue"); ok {
		name := forQueue[handler].name
		return queue.fail("cannot stand beside "+name+", which gives the entry a queue of its own name", "keep one of queue and "+name)
	}
	return nil
}

// addCronQueues adds the queues of cron entries to those under "queues:".
func (s *source) addCronQueues(c *Config) error {
	for _, own := range s.cronQueues {
		name := own.named.name
		if _, taken := c.Queues[name]; taken {
			return own.named.fail(`would get a queue of its own name, but "queues:" has a `+name+" too",
				`rename one of them, or replace the entry's handler with "queue: `+name+`"`)
		}
		q, err := readQueue(c, own.named, own.settings)
		if err != nil {
			return err
		}
		c.Queues[name] = q
		// A tick's job would otherwise have one attempt, whatever its queue allows.
		if _, ok := find(own.settings, "max_attempts"); ok {
			own.entry.Template.MaxAttempts = cmp.Or(own.entry.Template.MaxAttempts, q.MaxAttempts)
		}
	}
	return nil
}
