package queue

import (
	"errors"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"jobd/internal/actor"
	"jobd/internal/job"
	"jobd/internal/store/script"
)

// Report says what happened to a job.
type Report struct {
	Job *job.Job
	// Outcome is empty if the job only moved. One that ends the job releases its unique
	// value, and is stored for those who asked to know.
	Outcome job.Outcome
	// Result is a success's result as JSON, if the job has a use for it.
	Result []byte
	Cut    bool
	// Stages follow the success of a family's member. They are launched by that family.
	Stages []job.Stage
	// CacheFor is how long other jobs may share the result.
	CacheFor time.Duration
	// Ran says that a handler had the job, so that it has used its key's rate.
	Ran  bool
	Took time.Duration
	// Run is set if the job's transcript or its record has a use for the run.
	Run *RunReport
	// Purged says that an operator wants the job deleted with no record.
	Purged bool
	// By is the operator who has cancelled the job while it ran.
	By actor.Name
}

// Settlement is what becomes of a claim. All of it happens, or none, and only once.
// A job whose effects send it nowhere has ended.
type Settlement struct {
	Report
	Effects []Effect
}

// Add appends effects.
func (s *Settlement) Add(effects ...Effect) { s.Effects = append(s.Effects, effects...) }

// Cached reports whether the job leaves a result in the cache.
func (r *Report) Cached() bool { return r.Outcome == job.Succeeded && r.CacheFor > 0 && !r.Cut }

// EndEffects is what follows from a job's end, except for its event.
func (r *Report) EndEffects(k Keeping, now time.Time) []Effect {
	effects := r.keepEffects(k, now)
	for _, record := range r.records(now) {
		effects = append(effects, record)
	}
	j := r.Job
	if j.Unique != "" {
		effects = append(effects, releaseUnique{j.Unique, j.Ref, j.UniqueFor.Milliseconds()})
	}
	if j.Debounce != "" {
		effects = append(effects, endDebounced{j.Debounce, j.Ref, j.Wait != nil})
	}
	if j.MayHoldKey() {
		effects = append(effects, releaseKey{j.LaneKey(), j.Ref})
	}
	if j.Parent != nil {
		effects = append(effects, r.memberEnd().post())
	}
	if r.Outcome != job.Dead { // A dead job keeps its family for a retry.
		effects = append(effects, CloseFamilyOf(j)...)
	}
	return effects
}

// effectList is a script's argument `effects`. It encodes each effect as it is added,
// and so knows its own size.
type effectList struct {
	groups map[string]*effectGroup
	size   int
	kept   int // about how many bytes it adds to records and transcripts
	events []eventRun
	text   []byte // what the events' data is cut from
	joined joinedEffects
	longs  script.Longs
}

// eventRun announces events of one type that follow each other, which spares Redis a table for each.
type eventRun struct {
	Type string   `msgpack:"type"`
	Data string   `msgpack:"data"`
	More []string `msgpack:"more,omitempty"`
}

func (eventRun) kind() string { return Announcement{}.kind() }

type effectGroup struct {
	count   int
	packed  script.Packer
	encoder *msgpack.Encoder
}

func (l *effectList) group(kind string) *effectGroup {
	group := l.groups[kind]
	if group == nil {
		group = &effectGroup{packed: script.Packer{Longs: &l.longs}}
		group.encoder = script.NewEncoder(&group.packed)
		if l.groups == nil {
			l.groups = map[string]*effectGroup{}
		}
		l.groups[kind] = group
	}
	return group
}

func (l *effectList) add(effects ...Effect) {
	for _, effect := range effects {
		if keeps, ok := effect.(keepingEffect); ok {
			l.kept += keeps.keptBytes()
		}
		if !l.join(effect) {
			l.encode(effect)
		}
	}
}

func (l *effectList) encode(effect Effect) {
	group := l.group(effect.kind())
	before := group.packed.Len() + l.longs.Size
	if err := group.encoder.Encode(effect); err != nil {
		panic(err) // An effect is plain data, and a buffer takes anything.
	}
	group.count++
	l.size += group.packed.Len() + l.longs.Size - before
}

// addReport adds what follows from an outcome, wherever the job was.
func (l *effectList) addReport(r *Report, k Keeping, now time.Time) {
	if !r.Outcome.Ends() {
		l.add(r.keepEffects(k, now)...)
	}
	if r.Outcome == "" {
		return
	}
	if r.Job.Cron != "" && (r.Outcome == job.Failed || r.Outcome == job.Dead) {
		l.add(cronFailure(r.Job, now))
	}
	start := len(l.text)
	l.text = appendEventData(l.text, r)
	data := script.Text(l.text[start:])
	if last := len(l.events) - 1; last >= 0 && l.events[last].Type == string(r.Outcome) {
		l.events[last].More = append(l.events[last].More, data)
	} else {
		l.events = append(l.events, eventRun{Type: string(r.Outcome), Data: data})
	}
	l.size += len(data)
	if r.Outcome.Ends() {
		l.add(r.EndEffects(k, now)...)
	} else if r.Outcome == job.Suspended {
		l.add(keptWhileSuspended(r.Job, now)...)
	}
}

// EncodeMsgpack implements msgpack.CustomEncoder.
func (l *effectList) EncodeMsgpack(e *msgpack.Encoder) error {
	l.endJoined()
	if len(l.events) > 0 {
		l.group(eventRun{}.kind())
	}
	err := e.EncodeMapLen(len(l.groups))
	for kind, group := range l.groups {
		var runs []eventRun // These are most of a plain call, so they are not copied into their group first.
		if kind == (eventRun{}).kind() {
			runs = l.events
		}
		err = errors.Join(err, e.EncodeString(kind), e.EncodeArrayLen(group.count+len(runs)))
		if group.count > 0 {
			err = errors.Join(err, e.Encode(msgpack.RawMessage(group.packed.Bytes())))
		}
		for i := range runs {
			err = errors.Join(err, e.Encode(&runs[i]))
		}
	}
	return err
}

// ConditionalEffects is a script's effects, each of which depends on something that only
// the script finds out. keep_effects_if in effects.lua picks those that take effect.
type ConditionalEffects struct {
	Effects    map[string][]Effect `msgpack:"effects,omitempty"`
	Conditions map[string][]int    `msgpack:"conditions,omitempty"`
	Keeping    *KeepingArgs        `msgpack:"keeping,omitempty"`
}

// AddEndIf adds the effects that follow from a job's end on a queue with these settings.
func (c *ConditionalEffects) AddEndIf(condition int, k Keeping, effects ...Effect) {
	c.AddIf(condition, effects...)
	if c.Keeping == nil && slices.ContainsFunc(effects, func(e Effect) bool { _, keeps := e.(keepingEffect); return keeps }) {
		c.Keeping = k.args(true)
	}
}

// AddIf adds effects under a condition, which is a number that the script gives its meaning.
func (c *ConditionalEffects) AddIf(condition int, effects ...Effect) {
	if c.Effects == nil {
		c.Effects, c.Conditions = map[string][]Effect{}, map[string][]int{}
	}
	for _, effect := range effects {
		kind := effect.kind()
		c.Effects[kind], c.Conditions[kind] = append(c.Effects[kind], effect), append(c.Conditions[kind], condition)
	}
}
