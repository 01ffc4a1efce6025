package worker

import (
	"slices"
	"time"
)

// lineup holds the claimed jobs that are suspected of crashing a shared worker, and lets them
// run group by group. No queue of the pool claims another job meanwhile.
type lineup struct {
	waiting []*attempt
	// watched counts the jobs of the last group that have not ended.
	watched int
	// until is when the next group starts even if other jobs still run.
	until time.Time
	group []*attempt
}

func (l *lineup) active(now time.Time) bool {
	return len(l.waiting) > 0 || l.watched > 0 && !due(l.until, now)
}

func (l *lineup) add(a *attempt, now time.Time) {
	// The jobs that are running get as long to finish as this one will be watched.
	if until := now.Add(watchTime(a.Job.Workers.Crashes)); !l.active(now) || until.After(l.until) {
		l.until = until
	}
	// The jobs with the most crashes go first.
	i := len(l.waiting)
	for i > 0 && l.waiting[i-1].Job.Workers.Crashes < a.Job.Workers.Crashes {
		i--
	}
	l.waiting = slices.Insert(l.waiting, i, a)
}

// next returns the group to start, if it is time, given how many jobs run and how many more could.
func (l *lineup) next(running, room int, now time.Time) []*attempt {
	if room == 0 || running > 0 && !due(l.until, now) {
		return nil
	}
	size, round := 0, 0
	for _, a := range l.waiting {
		if room = min(room, a.Job.Workers.Group); size >= room {
			break
		}
		size, round = size+1, max(round, a.Job.Workers.Crashes)
	}
	for _, a := range l.group {
		a.watched = false
	}
	l.group, l.waiting = l.waiting[:size:size], l.waiting[size:]
	for _, a := range l.group {
		a.watched = true
	}
	l.watched, l.until = size, now.Add(watchTime(round))
	return slices.Clone(l.group)
}

// leave notes the end of any attempt.
func (l *lineup) leave(a *attempt) {
	if !a.watched {
		return
	}
	if l.watched--; l.watched == 0 {
		l.group, l.until = nil, time.Time{} // Whatever still runs has been waited for already.
	}
}

func (l *lineup) takeAll() []*attempt {
	all := l.waiting
	l.waiting = nil
	return all
}

// wakeAt is when the lineup may change with no event to say so.
func (l *lineup) wakeAt(now time.Time) time.Time {
	if l.active(now) && !due(l.until, now) {
		return l.until
	}
	return never
}
