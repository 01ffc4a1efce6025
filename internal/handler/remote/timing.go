package remote

import "time"

// Timing is how long a job's lock and its instance's lease last, whichever is shorter. A link's times
// are parts of it. Both are renewed when two thirds are left, so a stop that takes half is in time.
type Timing time.Duration

// maxTiming keeps the jobs of a lost worker from waiting for long.
const maxTiming = Timing(time.Minute)

// NewTiming takes the shortest of the instance's lease and the lock_ttl of each of the handler's queues.
func NewTiming(shortest time.Duration) Timing { return min(Timing(shortest), maxTiming) }

// silence is how long a process may run after the last ping that was answered.
func (t Timing) silence() time.Duration { return time.Duration(t) * 3 / 10 }

// grace is the time from TERM to KILL.
func (t Timing) grace() time.Duration { return time.Duration(t) / 10 }

// margin allows for a KILL to take effect, and for clocks that run at different speeds.
func (t Timing) margin() time.Duration { return time.Duration(t) / 20 }

// StopTime is the longest that an urgent stop takes: the wait for the answer to a cancel
// line, and then the time in which a link that has just gone silent ends its process.
func (t Timing) StopTime() time.Duration { return t.grace()/2 + t.silence() + t.grace() + t.margin() }
