package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"jobd/internal/job"
)

var gatherScript = loadScript("gather")

// Verdict is what Gather says of a resumed parent.
type Verdict string

// The verdicts.
const (
	// Ready means that every child has ended and the parent may run. Its Gathered is set.
	Ready Verdict = "ready"
	// ChildFailed means that the parent has to go dead.
	ChildFailed Verdict = "failed"
	// Open means that the parent has to wait on, and Retried that it has been dead and waits anew.
	Open    Verdict = "open"
	Retried Verdict = "retried"
	// Late means that the wait's time ran out first. The unfinished children are being cancelled.
	Late Verdict = "late"
	// Missing means that the family does not exist.
	Missing Verdict = "missing"
)

// Gathering is a claimed job that has waited for children, and then the verdict.
type Gathering struct {
	Job     *job.Job
	Verdict Verdict // empty until it is known
	// Failure names the child, if one has failed.
	Failure string
}

type gatherReply struct {
	Verdict  Verdict `msgpack:"verdict"`
	Children int     `msgpack:"children"`
	Failed   int     `msgpack:"failed"`
	Records  int     `msgpack:"records"`
}

// Gather finds out what has become of the children of up to MaxBatch jobs, and reads the results for those that may run.
func (q *Queue) Gather(ctx context.Context, all []*Gathering) error {
	for len(all) > 0 {
		parents := make([]map[string]any, len(all))
		for i, g := range all {
			parents[i] = map[string]any{"family": g.Job.Wait.Family, "limited": !g.Job.Wait.Until.IsZero()}
		}
		var out struct {
			Families []gatherReply `msgpack:"families"`
		}
		records, err := q.Run(ctx, gatherScript, map[string]any{"parents": parents}, &out)
		if err != nil {
			return err
		}
		for i, f := range out.Families {
			g, own := all[i], records[:f.Records]
			switch records = records[f.Records:]; f.Verdict {
			case Ready:
				g.Job.Gathered, err = q.readResults(ctx, g.Job, f, own)
			case ChildFailed:
				g.Failure = describeFailure(f, own[0])
			}
			if errors.Is(err, ErrNoFamily) {
				f.Verdict, err = Missing, nil
			}
			if err != nil {
				return err
			}
			g.Verdict = f.Verdict
		}
		all = all[len(out.Families):]
	}
	return nil
}

// readResults leaves out either form of the results once it passes job.MaxResults.
func (q *Queue) readResults(ctx context.Context, j *job.Job, f gatherReply, records [][]byte) (*job.Gathered, error) {
	const smallest = len(`{"outcome":"succeeded","result":0},`)
	var results, list []byte
	if (f.Children-f.Failed)*smallest <= job.MaxResults {
		results = []byte("[")
	}
	if j.Wait.Declared && j.Payload == nil {
		list = []byte("[")
	}
	extend := func(list []byte, element func([]byte) []byte) []byte {
		if len(list) > 1 {
			list = append(list, ',')
		}
		if list = element(list); len(list) >= job.MaxResults {
			return nil
		}
		return list
	}
	err := q.eachChildEnd(ctx, j.Wait.Family, 0, f.Children, records, func(end *ChildEnd) bool {
		if results != nil {
			results = extend(results, end.AppendJSON)
		}
		if end.Outcome != job.Succeeded {
			end.Result = []byte("null")
		}
		if list != nil {
			list = extend(list, func(list []byte) []byte { return append(list, end.Result...) })
		}
		return results != nil || list != nil
	})
	if err != nil {
		return nil, err
	}

	g := &job.Gathered{Resumed: fmt.Appendf(nil, `{"by":"children","succeeded":%d,"failed":%d`, f.Children-f.Failed, f.Failed)}
	if results != nil {
		g.Resumed = append(append(append(g.Resumed, `,"results":`...), results...), ']')
	}
	if g.Resumed = append(g.Resumed, '}'); list != nil {
		list = append(list, ']')
		g.List = list
	}
	return g, nil
}

const childrenFailed = "children did not succeed"

// DiedOfChildren reports whether a dead job's error is a Gathering's Failure. A handler's
// own error may have the same words, but then the job has started since its wait.
func DiedOfChildren(j *job.Job) bool {
	return !j.Started && strings.Contains(j.LastError, childrenFailed)
}

func describeFailure(f gatherReply, record []byte) string {
	var end ChildEnd
	_ = json.Unmarshal(record[min(1, len(record)):], &end) // memberRecord wrote it.
	name := end.Ref
	if end.ID != "" {
		name = fmt.Sprintf("%s (%s)", end.ID, end.Ref)
	}
	text := fmt.Sprintf("%d of %d %s; the first is %s in queue %s, which ended %s", f.Failed, f.Children, childrenFailed, name, end.Queue, end.Outcome)
	if end.Error != "" {
		text += ": " + end.Error
	}
	return text
}
