package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"jobd/internal/job"
	"jobd/internal/store/script"
)

// checkpoint replaces a claim's entry, so that whatever becomes of the claim, the job has its state.
type checkpoint struct {
	Index string      `msgpack:"index"`
	Entry script.Long `msgpack:"entry"`
}

func (checkpoint) kind() string { return "checkpoint" }

// Writes is what a running job has to store. The owner's next Exchange that has room carries it out,
// and only while the claim is still that owner's.
type Writes struct {
	// Checkpoint, unless it is nil, is the job with its latest state.
	Checkpoint *job.Job
	// Progress, unless it is nil, comes from StoreProgress.
	Progress Effect
	// Children come from Spawn, for the family that is named after the claim's ticket. That family
	// ends with the claim, unless the job is suspended for it.
	Children []Effect
	// Log, unless it is nil, comes from WriteLog. The claim gets no other until it is Written.
	Log Effect
}

// Write adds to a claim's writes. An Exchange lists the claim as Written once they are all in Redis.
// It reports false if Redis has lost the claim.
func (o *Owner) Write(c *Claim, w Writes) bool {
	if c.gone {
		return false
	}
	if c.writes == nil {
		c.writes = &Writes{}
		o.writing++
	}
	if w.Checkpoint != nil {
		c.writes.Checkpoint = w.Checkpoint
	}
	if w.Progress != nil {
		c.writes.Progress = w.Progress
	}
	if w.Log != nil {
		c.writes.Log = w.Log
	}
	c.writes.Children, c.spawned = append(c.writes.Children, w.Children...), c.spawned || len(w.Children) > 0
	return true
}

// packWrites adds the writes of as many claims as fit in one call, and returns those claims.
// A claim that is being settled is left out, since its settlement takes along all that still matters.
func (o *Owner) packWrites(effects *effectList) (written []*Claim) {
	for position := 0; len(written) < o.writing && position < len(o.claims) && effects.size < maxSettleBytes; position++ {
		c := o.claims[position]
		if c.writes == nil || c.settlement != nil {
			continue
		}
		if j := c.writes.Checkpoint; j != nil {
			effects.add(checkpoint{strconv.Itoa(-position - 1), script.Long(script.Text(job.Stamp(j.Encode(), c.Ticket())))})
		}
		if c.writes.Progress != nil {
			effects.add(c.writes.Progress)
		}
		if c.writes.Log != nil {
			effects.add(c.writes.Log)
		}
		effects.add(c.writes.Children...)
		written = append(written, c)
	}
	return written
}

// settleChildren adds the last children of a claim that is being settled, or else ends their family.
func (c *Claim) settleChildren(effects *effectList) {
	switch j := c.settlement.Job; {
	case j == nil || j.Wait == nil || j.Wait.Family != c.Ticket():
		effects.add(closeFamily(c.Ticket()))
	case c.writes != nil:
		effects.add(c.writes.Children...)
	}
}

func (o *Owner) forgetWrites(claims ...*Claim) {
	for _, c := range claims {
		if c.writes != nil {
			c.writes = nil
			o.writing--
		}
	}
}

// Progress is how far a run has got, by its handler's word.
type Progress struct {
	// Share is from 0 to 1, or nil if the handler has given only a note.
	Share *float64 `json:"progress"`
	Note  string   `json:"note"`
}

func progressName(ref string) string { return "progress:" + ref }

// StoreProgress is the effect that shows a running job's progress, for at most so long.
func StoreProgress(j *job.Job, p Progress, life time.Duration) Effect {
	value, _ := json.Marshal(p) // The share is a finite number.
	return storeRecord{Name: progressName(j.Ref), Value: script.Long(value), TTL: max(1, life.Milliseconds())}
}

// DropProgress is for when the run has ended.
func DropProgress(ref string) Effect { return dropRecord{progressName(ref)} }

// Progress reads what the handler of a running job has last reported. It is nil if that is nothing.
func (q *Queue) Progress(ctx context.Context, ref string) (*Progress, error) {
	key := q.Companion(progressName(ref))
	value, err := q.Client().Get(ctx, key).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	var p Progress
	if err == nil {
		err = json.Unmarshal(value, &p)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", key, err)
	}
	return &p, nil
}
