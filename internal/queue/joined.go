package queue

import (
	"jobd/internal/job"
	"jobd/internal/store/script"
)

// A batch of records ends once it has this many, or this many bytes.
const (
	batchRecords     = 250
	batchRecordBytes = 48 << 10
)

// outboxBatch is the effect that adds a whole batch to the outbox.
type outboxBatch struct {
	Batch script.Long `msgpack:"batch"`
}

func (outboxBatch) kind() string { return Forward{}.kind() }

// joinedEffects gathers the effects of which Redis takes many as one string, which spares it all work for each.
type joinedEffects struct {
	posts, forwards []byte

	records, names   []byte
	count, successes int
}

// join takes an effect if it is of such a kind, and reports whether it has.
func (l *effectList) join(effect Effect) bool {
	j := &l.joined
	before := j.size()
	switch e := effect.(type) {
	case post:
		j.posts = append(j.posts, e...)
	case Forward:
		if j.forwards == nil {
			j.forwards = []byte(job.NewRef() + "\n")
		}
		j.forwards = appendFramed(j.forwards, e.Entry, nil)
	case keepRecords:
		if e.TranscriptOf != "" || j.count == batchRecords || len(j.records) >= batchRecordBytes {
			l.endRecords()
			before = j.size()
		}
		if e.TranscriptOf != "" {
			return false
		}
		j.records, j.names = append(j.records, e.Records...), append(j.names, e.Names...)
		j.count, j.successes = j.count+e.Count, j.successes+e.Successes
	default:
		return false
	}
	l.size += j.size() - before
	return true
}

func (j *joinedEffects) size() int { return len(j.posts) + len(j.forwards) + len(j.records) }

func (l *effectList) endRecords() {
	if j := &l.joined; j.count > 0 {
		l.size -= len(j.records)
		l.encode(keepRecords{Records: script.Long(script.Text(j.records)), Names: script.Text(j.names), Count: j.count, Successes: j.successes})
		j.records, j.names, j.count, j.successes = nil, nil, 0, 0
	}
}

// endJoined encodes all that has been gathered.
func (l *effectList) endJoined() {
	l.endRecords()
	j := l.joined
	l.joined, l.size = joinedEffects{}, l.size-j.size()
	if j.posts != nil {
		l.encode(post(script.Text(j.posts)))
	}
	if j.forwards != nil {
		l.encode(outboxBatch{script.Long(script.Text(j.forwards))})
	}
}
