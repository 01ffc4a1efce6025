package queue

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"jobd/internal/job"
	"jobd/internal/store/script"
)

// Suspend sets a job aside until its wait is over.
type Suspend struct {
	Entry  script.Long `msgpack:"entry"`
	Ref    string      `msgpack:"ref"`
	IDHash string      `msgpack:"id_hash,omitempty"`
	// For is how many milliseconds it waits at most. Redis's own clock counts them.
	For *int64 `msgpack:"for_ms"`
	// ByRef and ByID are the digests of the signal that it waits for.
	ByRef  string `msgpack:"by_ref,omitempty"`
	ByID   string `msgpack:"by_id,omitempty"`
	Family string `msgpack:"family,omitempty"`
	// Children is set for a new family, which has to have so many. With Tolerant, the job runs even if some fail.
	Children *int `msgpack:"children"`
	Tolerant bool `msgpack:"tolerant,omitempty"`
}

// Hold keeps the queue from starting any job for so many milliseconds, or else one key.
type Hold struct {
	Key *string `msgpack:"key"`
	For int64   `msgpack:"for_ms"`
}

type (
	// spawn adds children to a family that has yet to be launched.
	spawn struct {
		Family string `msgpack:"family"`
		Parent string `msgpack:"parent"`
		First  int    `msgpack:"first"`
		Count  int    `msgpack:"count"`
		// Body is the batch as the family's list of members has it.
		Body   script.Long `msgpack:"body"`
		Queues []string    `msgpack:"queues"`
	}
	// closeFamily is a family's id.
	closeFamily string
	failFamily  struct {
		Family string `msgpack:"family"`
	}
	signal struct {
		Digest string `msgpack:"digest"`
		Ref    string `msgpack:"ref"`
		Value  string `msgpack:"value"`
	}
)

func (Suspend) kind() string     { return "suspend" }
func (Hold) kind() string        { return "hold" }
func (spawn) kind() string       { return "spawn" }
func (closeFamily) kind() string { return "close_family" }
func (failFamily) kind() string  { return "fail_family" }
func (signal) kind() string      { return "signal" }

// SuspendJob is the Suspend of a job that has been given its Wait.
func SuspendJob(j *job.Job) Suspend {
	w := j.Wait
	s := Suspend{Entry: script.Long(script.Text(j.Encode())), Ref: j.Ref, Family: w.Family}
	if !w.Until.IsZero() {
		s.For = new(WaitLength(w))
	}
	if j.ID != "" {
		s.IDHash = HashID(j.ID)
	}
	if w.Signal != "" {
		if s.ByRef = signalDigest(w.Signal, j.Ref); j.ID != "" && j.ID != j.Ref {
			s.ByID = signalDigest(w.Signal, j.ID)
		}
	}
	return s
}

// WaitLength is the time limit of a wait in milliseconds, with two to spare, since both it and Redis's time are rounded down.
func WaitLength(w *job.Wait) int64 { return max(0, w.Until.Sub(w.Since).Milliseconds()) + 2 }

// SuspendParent is SuspendJob for a wait that begins a family with so many children.
func SuspendParent(j *job.Job, children int, policy job.FailurePolicy) Suspend {
	s := SuspendJob(j)
	s.Children, s.Tolerant = &children, policy == job.ContinueParent
	return s
}

// Spawn is the effects that add batches of a job's children to a family.
func Spawn(parent *job.Job, family string, batches []job.Batch) []Effect {
	effects := make([]Effect, len(batches))
	for i, b := range batches {
		body := appendFramed(fmt.Appendf(make([]byte, 0, 32+len(b.Data)), "%d %d ", b.Count, b.Size), childrenMessage, b.Data)
		effects[i] = spawn{family, parent.Ref, b.First, b.Count, script.Long(script.Text(body)), b.Queues}
	}
	return effects
}

// BeforeLaunch is called with a job before WaitForDeclared is.
func (q *Queue) BeforeLaunch(j *job.Job) {
	if q.OnLaunch != nil {
		q.OnLaunch(q.name, j)
	}
}

// WaitForDeclared suspends a job on the named queue for the children that it has declared, and returns the effects.
// After an error the job is unchanged.
func WaitForDeclared(j *job.Job, queue string, now time.Time) ([]Effect, error) {
	if err := j.CheckRoom(j.State); err != nil {
		return nil, err
	}
	family := job.NewRef()
	spawner := j.Spawner(queue, family)
	batches, err := spawner.Add(j.Children)
	if err != nil {
		return nil, err
	}
	effects := Spawn(j, family, append(batches, spawner.Flush()...))
	j.Suspend(job.Wait{Since: now, Family: family, Declared: true})
	return append(effects, SuspendParent(j, spawner.Count(), j.OnChildFailure)), nil
}

// CloseFamily ends a family, and has its unfinished members cancelled.
func CloseFamily(family string) Effect { return closeFamily(family) }

// CloseFamilyOf is CloseFamily for the family that a job last waited for, if it has one.
func CloseFamilyOf(j *job.Job) []Effect {
	if j.Wait == nil || j.Wait.Family == "" {
		return nil
	}
	return []Effect{closeFamily(j.Wait.Family)}
}

// FailFamily notes that a parent has gone dead for its children's failure.
func FailFamily(family string) Effect { return failFamily{family} }

func signalDigest(name, target string) string {
	sum := sha256.Sum256([]byte(strconv.Itoa(len(name)) + ":" + name + target))
	return hex.EncodeToString(sum[:16])
}

// signalOf is the effect of an entry that is a signal.
func signalOf(j *job.Job) signal {
	s := signal{Digest: signalDigest(j.Signal, j.ID), Ref: "?", Value: "null"}
	if job.IsRef(j.ID) {
		s.Ref = j.ID
	}
	if j.Payload != nil {
		s.Value = script.Text(j.Payload)
	}
	return s
}
