package worker

import "time"

// retry paces something that keeps failing, with a pause that doubles.
type retry struct {
	first, most time.Duration

	pause  time.Duration
	at     time.Time // not before then
	logged time.Time
	// probing means that the next try should be a small one.
	probing bool
}

func (r *retry) failing() bool { return r.pause > 0 }

// fail starts the next pause. Failures during a pause are the same news.
func (r *retry) fail() {
	now := time.Now()
	if now.Before(r.at) && r.probing {
		return
	}
	r.pause = min(max(r.first, 2*r.pause), r.most)
	r.at, r.probing = now.Add(r.pause), true
}

// probed gives a try a moment to fail before others follow it.
func (r *retry) probed() { r.at, r.probing = time.Now().Add(r.first), false }

func (r *retry) succeed() { r.pause, r.at, r.probing = 0, time.Time{}, false }

// worthLogging is true at most twice a minute.
func (r *retry) worthLogging() bool {
	if time.Since(r.logged) < 30*time.Second {
		return false
	}
	r.logged = time.Now()
	return true
}
