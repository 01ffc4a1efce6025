package inspect

import (
	"context"
	"fmt"
	"slices"
	"time"

	"jobd/internal/actor"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/store/script"
)

// tallyTTL is how long the count of an action waits for AnnounceActions.
const tallyTTL = 30 * 24 * time.Hour

var (
	takeScript  = loadScript("take")
	tallyScript = loadScript("tally")
)

// takeArgs is described in take.lua.
type takeArgs struct {
	Name                     string    `msgpack:"name"`
	Sorted                   bool      `msgpack:"sorted"`
	Shared                   bool      `msgpack:"shared"`
	Source                   string    `msgpack:"source"`
	Jobs                     []takeJob `msgpack:"jobs"`
	queue.ConditionalEffects `msgpack:",inline"`
	Tally                    string `msgpack:"tally,omitempty"`
	TallyTTL                 int64  `msgpack:"tally_ttl"`

	tellsParents bool
	keeping      queue.Keeping
	// absorbed counts the transcripts that the call copies into records.
	absorbed int
}

type takeJob struct {
	Entry       string      `msgpack:"entry"`
	Index       int         `msgpack:"index"`
	To          destination `msgpack:"to,omitempty"`
	Replacement string      `msgpack:"replacement,omitempty"`
	Score       string      `msgpack:"score,omitempty"`
	Unread      bool        `msgpack:"unread,omitempty"`
	OldRef      string      `msgpack:"old_ref,omitempty"`
	Ref         string      `msgpack:"ref,omitempty"`
	SuspendedAs string      `msgpack:"suspended_as,omitempty"`
	IDHash      string      `msgpack:"id_hash,omitempty"`
	Retry       bool        `msgpack:"retry,omitempty"`
}

func (a *takeArgs) addJob(item Item, m move) {
	j := takeJob{Entry: script.Text(item.Entry), Index: item.index, To: m.to, Replacement: script.Text(m.replacement), Score: m.score}
	j.Unread, j.SuspendedAs = m.to == samePlace && item.unread(), item.ref
	if item.State == StateScheduled || m.to == scheduledSet {
		was := m.ended
		if was == nil {
			was = item.Describe().Job
		}
		s := queue.ScheduleEntry(was, item.Entry, "")
		if item.State == StateScheduled {
			j.OldRef = s.Ref
		}
		if m.job != nil {
			s = queue.ScheduleEntry(m.job, m.replacement, "")
		}
		if m.to == scheduledSet {
			j.Ref, j.IDHash, j.Retry = s.Ref, s.IDHash, s.Retry
		}
	}
	a.Jobs = append(a.Jobs, j)
}

// addChange adds what follows when a job that has not ended gets other bytes.
func (a *takeArgs) addChange(m move, now time.Time) {
	for _, effect := range queue.MoveEffects(m.job, m.replacement) {
		a.addEffect(effect)
	}
	if m.job.Unique != "" {
		a.addEffect(queue.KeepUnique(m.job, now))
	}
}

// addEffect adds an effect that applies only if the job that was added last is still there.
func (a *takeArgs) addEffect(effect queue.Effect) { a.AddEndIf(len(a.Jobs), a.keeping, effect) }

// addCancellation adds what the end of a cancelled job stores and releases. It returns the job's event.
func (a *takeArgs) addCancellation(j *job.Job, records bool, now time.Time) queue.Announcement {
	r := &queue.Report{Job: j, Outcome: job.Cancelled, Purged: !records}
	if records && j.Logged && a.keeping.For > 0 {
		a.absorbed++
	}
	a.tellsParents = a.tellsParents || j.Parent != nil
	for _, effect := range r.EndEffects(a.keeping, now) {
		a.addEffect(effect)
	}
	return r.Event()
}

// take applies an action to the chosen items of a page, and returns the places in the
// page of those that were still there.
func take(ctx context.Context, q *queue.Queue, c container, action Action, page []Item, chosen []int) ([]int, error) {
	// scheduled:jobs may be in another Cluster slot, and then its script reaches none of the queue's keys.
	shared, now := c.isShared(), c.Now()
	apart := shared && q.Store().Cluster()
	a := takeArgs{
		Name: c.name, Sorted: c.sorted, Source: q.Store().Source(), TallyTTL: tallyTTL.Milliseconds(),
	}
	if len(chosen) == 0 {
		return nil, nil
	}
	var err error
	if action.removes {
		if a.keeping, err = q.Keeping(ctx); err != nil {
			return nil, err
		}
	}
	var sent, unsent []int
	events := map[int]queue.Announcement{}
	for n, i := range chosen {
		if a.absorbed == queue.MaxAbsorbed {
			unsent = chosen[n:]
			break
		}
		m := action.move(page[i], now)
		if m.stay {
			continue
		}
		sent = append(sent, i)
		a.addJob(page[i], m)
		if m.job != nil && page[i].State != StateDead {
			a.addChange(m, now)
		}
		for _, effect := range m.effects {
			a.addEffect(effect)
		}
		if m.ended != nil {
			m.event = new(a.addCancellation(m.ended, action.records, now))
		}
		if m.event != nil && action.event == "" {
			a.addEffect(m.event.By(actor.From(ctx)))
			events[i] = *m.event
		}
	}
	if len(sent) == 0 {
		return nil, nil
	}

	keys, state := c.ScriptKeys(), page[0].State
	switch {
	case apart:
		a.Shared, a.ConditionalEffects = true, queue.ConditionalEffects{}
	case shared:
		keys = append(slices.Clip(q.ScriptKeys()), c.Key())
	}
	if action.event != "" && !apart {
		a.Tally = action.event + " " + string(state) + " " + q.Store().Source()
		if by := actor.From(ctx); by != "" {
			a.Tally += "|" + string(by) // An older release announces only a field of three words.
		}
	}
	var r struct {
		Taken []int `msgpack:"taken"`
		Tried int   `msgpack:"tried"`
	}
	if a.tellsParents {
		// What this process leaves undelivered is then found, even if nobody serves the queue.
		if err := q.Remember(ctx); err != nil {
			return nil, err
		}
		defer func() { _, _ = q.Outbox().Pass(ctx) }()
	}
	if _, err = takeScript.Run(ctx, q.Client(), keys, a, &r); err != nil {
		return nil, err
	}
	taken := make([]int, len(r.Taken))
	for i, number := range r.Taken {
		taken[i] = sent[number-1]
	}
	if apart && len(taken) > 0 {
		_, err = q.Announce(ctx, nil, action.events(state, taken, events)...)
	}
	if rest := slices.Concat(sent[r.Tried:], unsent); err == nil && len(rest) > 0 {
		more, err := take(ctx, q, c, action, page, rest)
		return append(taken, more...), err
	}
	return taken, err
}

// events lists what is announced about the taken items: one count, or each item's own event.
func (a Action) events(state State, taken []int, own map[int]queue.Announcement) (events []queue.Announcement) {
	if a.event != "" {
		return []queue.Announcement{{Type: a.event, Data: fmt.Sprintf(`{"state":%q,"count":%d}`, state, len(taken))}}
	}
	for _, i := range taken {
		if event, ok := own[i]; ok {
			events = append(events, event)
		}
	}
	return events
}

// AnnounceActions announces the jobs that actions have dealt with since its last call. They
// are counted in the step that moves them, so any caller can make up for one that died.
func AnnounceActions(ctx context.Context, q *queue.Queue) error {
	_, err := q.Run(ctx, tallyScript, nil, nil)
	return err
}
