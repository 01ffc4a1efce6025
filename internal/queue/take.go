package queue

import (
	"context"
	"fmt"
	"slices"
	"time"

	"jobd/internal/job"
	"jobd/internal/script"
)

// tallyTTL is how long the count of an action waits for AnnounceActions.
const tallyTTL = 30 * 24 * time.Hour

var (
	takeScript  = loadScript("take")
	tallyScript = loadScript("tally")
)

// takeArgs is described in take.lua.
type takeArgs struct {
	Name       string              `msgpack:"name"`
	Sorted     bool                `msgpack:"sorted"`
	Source     string              `msgpack:"source"`
	Jobs       []takeJob           `msgpack:"jobs"`
	Effects    map[string][]Effect `msgpack:"effects"`
	EffectJobs map[string][]int    `msgpack:"effect_jobs"`
	Tally      string              `msgpack:"tally,omitempty"`
	TallyTTL   int64               `msgpack:"tally_ttl"`
}

type takeJob struct {
	Entry       string      `msgpack:"entry"`
	Index       int         `msgpack:"index"`
	To          destination `msgpack:"to,omitempty"`
	Replacement string      `msgpack:"replacement,omitempty"`
	Score       string      `msgpack:"score,omitempty"`
}

func (a *takeArgs) addJob(item Item, m move) {
	j := takeJob{Entry: script.Text(item.Entry), Index: item.index, To: m.to, Replacement: script.Text(m.replacement)}
	if !m.at.IsZero() {
		j.Score = string(job.AppendTime(nil, m.at))
	}
	a.Jobs = append(a.Jobs, j)
}

// addEffect adds an effect that applies only if the job that was added last is still there.
func (a *takeArgs) addEffect(effect Effect) {
	kind := effect.kind()
	a.Effects[kind] = append(a.Effects[kind], effect)
	a.EffectJobs[kind] = append(a.EffectJobs[kind], len(a.Jobs))
}

// addCancellation adds what the end of a cancelled job stores and releases. It returns the job's event.
func (a *takeArgs) addCancellation(j *job.Job, now time.Time) announcement {
	r := &Report{Job: j, Outcome: job.Cancelled}
	for _, effect := range r.endEffects(now) {
		a.addEffect(effect)
	}
	return announcement{string(job.Cancelled), script.Text(appendEventData(nil, r))}
}

// take applies an action to the chosen items of a page, and returns the places in the
// page of those that were still there.
func (q *Queue) take(ctx context.Context, c container, action Action, page []Item, chosen []int) ([]int, error) {
	// On Cluster, scheduled:jobs is in another slot, and its script reaches none of the queue's keys.
	shared, now := c.slot != q.slot, c.Now()
	apart := shared && q.store.names.cluster
	a := takeArgs{
		Name: c.name, Sorted: c.sorted, Source: q.store.source, TallyTTL: tallyTTL.Milliseconds(),
		Effects: map[string][]Effect{}, EffectJobs: map[string][]int{},
	}
	var sent []int
	cancellations := map[int]announcement{}
	for _, i := range chosen {
		m := action.move(page[i], now)
		if shared && m.to != nowhere {
			if !page[i].Due.After(now) {
				continue // It is on its way.
			}
			m.to, m.at = sameSet, time.Unix(0, 0)
		}
		sent = append(sent, i)
		a.addJob(page[i], m)
		if m.ended == nil {
			continue
		}
		if event := a.addCancellation(m.ended, now); action.event == "" {
			a.addEffect(event)
			cancellations[i] = event
		}
	}
	if len(sent) == 0 {
		return nil, nil
	}

	keys, state := c.keys, page[0].State
	switch {
	case apart:
		a.Effects, a.EffectJobs = nil, nil
	case shared:
		keys = append(slices.Clip(q.keys), c.key)
	}
	if action.event != "" && !apart {
		a.Tally = action.event + " " + string(state) + " " + q.store.source
	}
	var r struct {
		Taken []int `msgpack:"taken"`
		Tried int   `msgpack:"tried"`
	}
	_, err := takeScript.Run(ctx, q.store.client, keys, a, &r)
	if err != nil {
		return nil, err
	}
	taken := make([]int, len(r.Taken))
	for i, number := range r.Taken {
		taken[i] = sent[number-1]
	}
	if apart && len(taken) > 0 {
		_, err = q.announce(ctx, nil, action.events(state, taken, cancellations)...)
	}
	if rest := sent[r.Tried:]; err == nil && len(rest) > 0 {
		more, err := q.take(ctx, c, action, page, rest)
		return append(taken, more...), err
	}
	return taken, err
}

// events lists what is announced about the taken items: one count, or each item's own event.
func (a Action) events(state State, taken []int, own map[int]announcement) (events []announcement) {
	if a.event != "" {
		return []announcement{{a.event, fmt.Sprintf(`{"state":%q,"count":%d}`, state, len(taken))}}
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
func (q *Queue) AnnounceActions(ctx context.Context) error {
	_, err := tallyScript.Run(ctx, q.store.client, q.keys, nil, nil)
	return err
}
