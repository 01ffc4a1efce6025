package job

import "time"

// Retime mends a job that was timed by a clock which has since been set back. A backoff or a
// delay that began later than now, by more than the margin, begins now instead. A run_at that
// the producer gave stays. Retime reports whether it changed the job.
func (j *Job) Retime(now time.Time, margin time.Duration) (changed bool) {
	now = now.Truncate(time.Millisecond)
	if ahead := j.LastErrorAt.Sub(now); ahead > margin && !j.RetryAfter.IsZero() {
		j.LastErrorAt, j.RetryAfter, changed = now, j.RetryAfter.Add(-ahead), true
		// The job has run, so its run_at has had its effect.
		if j.RunAt.After(now) {
			j.RunAt = time.Time{}
		}
	}
	if ahead := j.EnqueuedAt.Sub(now); ahead > margin && j.Delayed && !j.RunAt.IsZero() {
		j.EnqueuedAt, j.RunAt, changed = now, j.RunAt.Add(-ahead), true
	}
	return changed
}
