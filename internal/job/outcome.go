package job

import (
	"encoding/base32"
	"math/rand/v2"
	"time"
)

// DefaultQueue takes the entries of scheduled:jobs that name no queue.
const DefaultQueue = "default"

// Outcome is something that happened to a job.
type Outcome string

// The outcomes. A job that Failed, was Recovered or is Suspended runs again; the others end it.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	Recovered Outcome = "recovered"
	Suspended Outcome = "suspended"
	Dead      Outcome = "dead"
	Expired   Outcome = "expired"
	Duplicate Outcome = "duplicate"
	Cancelled Outcome = "cancelled"
	Replaced  Outcome = "replaced"
)

// Ends reports whether the outcome is the job's last.
func (o Outcome) Ends() bool { return o != "" && o != Failed && o != Recovered && o != Suspended }

// Outcomes lists every outcome.
var Outcomes = []Outcome{Succeeded, Failed, Recovered, Dead, Expired, Duplicate, Cancelled, Replaced, Suspended}

var refEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567")

// NewRef returns a name that no other job or token has: 100 random bits.
func NewRef() string {
	var random [15]byte
	for i := range random {
		random[i] = byte(rand.Uint32())
	}
	return refEncoding.EncodeToString(random[:])[:20]
}

// ReadyAt is when an anchored job became ready to run. A job does not record when a signal or its
// children resumed it, and then this is now.
func (j *Job) ReadyAt(now time.Time) time.Time {
	switch w := j.Wait; {
	case w == nil || j.HasFailed():
		return later(j.EnqueuedAt, j.NotBefore())
	case w.Family == "" && j.Signalled == nil && w.Until.Before(now):
		return w.Until
	}
	return now
}

// IsRef reports whether a name has the form of a ref.
func IsRef(name string) bool { return isWord(name, maxTicket) }
