package worker

import "time"

// timeoutGap is the least time between two searches for attempts that have timed out, since each looks at all that run.
const timeoutGap = 5 * time.Millisecond

// timeOutAt has an active attempt stopped at a time. It needs the executor's mutex.
//
// The attempts share one timer, which is set for the earliest of them. Most end long before it, and so cost no timer at all.
func (e *executor) timeOutAt(a *attempt, deadline time.Time) {
	if a.timesOut = deadline; deadline.Before(e.alarmAt) {
		e.setAlarm(deadline)
	}
}

func (e *executor) setAlarm(at time.Time) {
	if e.alarmAt = at; e.alarm == nil {
		e.alarm = time.AfterFunc(time.Until(at), e.stopOverdue)
	} else {
		e.alarm.Reset(time.Until(at))
	}
}

func (e *executor) stopOverdue() {
	var overdue []*attempt
	e.mu.Lock()
	now, next := time.Now(), never
	for _, a := range e.active {
		if due(a.timesOut, now) {
			overdue, a.timesOut = append(overdue, a), never
		}
		next = earlier(next, a.timesOut)
	}
	if e.alarmAt = never; next.Before(never) {
		e.setAlarm(later(next, now.Add(timeoutGap)))
	}
	e.mu.Unlock()
	for _, a := range overdue {
		e.stop(a, timedOut)
	}
}

// close lets go of the timer, once the queue has no more attempts.
func (e *executor) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.alarmAt = never; e.alarm != nil {
		e.alarm.Stop()
	}
}
