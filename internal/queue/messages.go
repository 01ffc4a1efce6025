package queue

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/vmihailenco/msgpack/v5"

	"jobd/internal/job"
	"jobd/internal/store/script"
)

// A queue's outbox carries jobs, and these messages. No job starts with such a byte.
const (
	// childrenMessage is followed by the Data of a job.Batch.
	childrenMessage = "\x01"
	// endMessage is followed by a memberEnd as MessagePack.
	endMessage = "\x02"
)

// appendFramed appends one of a batch's entries: its length on a line, and then its parts.
func appendFramed(dst []byte, kind string, data []byte) []byte {
	dst = append(strconv.AppendInt(dst, int64(len(kind)+len(data)), 10), '\n')
	return append(append(dst, kind...), data...)
}

// post is the effect that sends framed messages.
type post string

func (post) kind() string { return "post" }

// EncodeMsgpack implements msgpack.CustomEncoder.
func (p post) EncodeMsgpack(e *msgpack.Encoder) error { return script.Long(p).EncodeMsgpack(e) }

// memberEnd tells a family how one of its members has ended.
type memberEnd struct {
	Queue, Family, Name string
	Child               int
	// Record is described in family.lua. It is empty for a child that has not ended but waits, and Name is then that child's queue.
	Record string
	Stages *memberBatch
}

// memberBatch is the stages that follow from a member of a family.
type memberBatch struct {
	Count  int      `msgpack:"count"`
	Size   int      `msgpack:"size"`
	Body   string   `msgpack:"body"`
	Queues []string `msgpack:"queues"`
	Refs   []string `msgpack:"refs"`
	// Alone says that stages go on even if nothing waits for them, since they may follow from an operator's retry.
	Alone bool `msgpack:"alone,omitempty"`
}

func stageBatch(stages []job.Stage) *memberBatch {
	if len(stages) == 0 {
		return nil
	}
	b := &memberBatch{Count: len(stages)}
	var body []byte
	for _, stage := range stages {
		body, b.Refs = appendFramed(body, "", stage.Entry), append(b.Refs, stage.Ref)
		if !slices.Contains(b.Queues, stage.Queue) {
			b.Queues = append(b.Queues, stage.Queue)
		}
	}
	b.Size, b.Body = len(body), script.Text(body)
	return b
}

// memberEnd is for the end of a job that has a parent.
func (r *Report) memberEnd() memberEnd {
	p, stages := r.Job.Parent, stageBatch(r.Stages)
	if stages != nil {
		stages.Alone = !isFirstHandChild(r.Job)
	}
	return memberEnd{p.Queue, p.Family, r.Job.Member(), p.Child, r.memberRecord(stages), stages}
}

// isFirstHandChild reports whether a job is a child that no operator has retried. Its family outlasts
// such a child, unless a failover has undone the family's making after the child was launched.
func isFirstHandChild(j *job.Job) bool { return j.Parent != nil && !j.Revived && j.Member() != j.Ref }

// checkFamily is the effect that has a suspended child cancelled, with its siblings, if their family does not exist.
func checkFamily(j *job.Job) post {
	return memberEnd{Queue: j.Parent.Queue, Family: j.Parent.Family, Name: j.Queue}.post()
}

// post is the effect that sends the end to its family.
func (end memberEnd) post() post {
	var packed bytes.Buffer
	packed.Grow(128 + len(end.Record))
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(&packed)
	if err := encoder.EncodeMulti(end.Queue, end.Family, end.Name, end.Child, end.Record, end.Stages); err != nil {
		panic(err) // It is plain data, and a buffer takes anything.
	}
	return post(script.Text(appendFramed(make([]byte, 0, packed.Len()+12), endMessage, packed.Bytes())))
}

func readMemberEnd(data []byte) (end memberEnd, err error) {
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(bytes.NewReader(data))
	if err := decoder.DecodeMulti(&end.Queue, &end.Family, &end.Name, &end.Child, &end.Record, &end.Stages); err != nil {
		return end, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return end, nil
}

// endMembers is the effect that records ends in one family. ends.lua describes it.
type endMembers struct {
	Family    string                  `msgpack:"family"`
	Ends      []string                `msgpack:"ends,omitempty"`
	Largest   int                     `msgpack:"largest,omitempty"`
	Children  []int                   `msgpack:"children,omitempty"`
	Stages    map[string]*memberBatch `msgpack:"stages,omitempty"`
	WaitingIn []string                `msgpack:"waiting_in,omitempty"`
}

// markResults spares Redis a look at each end, if all of them are the results of different children.
func (g *endMembers) markResults() {
	largest := 0
	for i, child := range g.Children {
		name, record := g.Ends[2*i], g.Ends[2*i+1]
		if record[0] != '=' || name != strconv.Itoa(child) {
			return
		}
		largest = max(largest, len(record))
	}
	if count := len(g.Children); count > 0 && len(slices.Compact(slices.Sorted(slices.Values(g.Children)))) == count {
		g.Largest, g.Children = largest, nil
	}
}

// memberEnds gathers the ends that one push takes to a queue.
type memberEnds struct {
	groups []*endMembers
	latest map[string]*endMembers // by family
	count  int
	// launches says that some of them are followed by stages.
	launches bool
}

func (m *memberEnds) add(end memberEnd) {
	group := m.latest[end.Family]
	m.count++
	// Of two successes of one member, the first stands, and with it its stages.
	if group == nil || len(group.Children) == MaxBatch || group.Stages[end.Name] != nil {
		if group = (&endMembers{Family: end.Family}); m.latest == nil {
			m.latest = map[string]*endMembers{}
		}
		m.groups, m.latest[end.Family] = append(m.groups, group), group
	}
	if end.Record == "" {
		if !slices.Contains(group.WaitingIn, end.Name) {
			group.WaitingIn = append(group.WaitingIn, end.Name)
		}
		return
	}
	group.Ends, group.Children = append(group.Ends, end.Name, end.Record), append(group.Children, end.Child)
	if end.Stages != nil {
		if m.launches = true; group.Stages == nil {
			group.Stages = map[string]*memberBatch{}
		}
		group.Stages[end.Name] = end.Stages
	}
}

func (m *memberEnds) effects() map[string][]*endMembers {
	if len(m.groups) == 0 {
		return nil
	}
	for _, group := range m.groups {
		group.markResults()
	}
	return map[string][]*endMembers{"end_members": m.groups}
}

var errDamaged = errors.New("a batch in the outbox is damaged")

// batchVisitor is shown what a batch holds. Without the function `end`, ends are skipped.
type batchVisitor struct {
	// entry gets an entry that is no message, and child each job of a message with children.
	entry func(entry []byte)
	child func(j *job.Job)
	end   func(end memberEnd)
}

// visit goes through a batch's body. Only jobd writes to a queue's own outbox, so only that has messages.
func (v batchVisitor) visit(body []byte, hasMessages bool) error {
	for len(body) > 0 {
		entry, rest, ok := cutBatch(body)
		if !ok {
			return errDamaged
		}
		body = rest
		switch kind := string(entry[:min(1, len(entry))]); {
		case hasMessages && kind == childrenMessage:
			if err := job.Unpack(entry[1:], v.child); err != nil {
				return err
			}
		case hasMessages && kind == endMessage && v.end != nil:
			end, err := readMemberEnd(entry[1:])
			if err != nil {
				return err
			}
			v.end(end)
		case !hasMessages || kind != endMessage:
			v.entry(entry)
		}
	}
	return nil
}

// cutBatch takes the first entry off a batch's body. Its length is the last word of its line, after what a family has noted there.
func cutBatch(body []byte) (entry, rest []byte, ok bool) {
	line, rest, _ := bytes.Cut(body, []byte("\n"))
	size, err := strconv.Atoi(string(line[bytes.LastIndexByte(line, ' ')+1:]))
	if err != nil || size < 0 || size > len(rest) {
		return nil, nil, false
	}
	return rest[:size], rest[size:], true
}
