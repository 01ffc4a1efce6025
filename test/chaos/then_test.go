package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const (
	parentQueue = "parents"
	everyRecord = "keep: 1h"

	rowStages  = "Next stages that were owed"
	rowEarly   = "**Stage ran before its parent succeeded**"
	rowRecords = "**Success recorded twice, or not at all**"
)

var stageQueues = []string{"left", "right"}

// staged is the workload of then: a parent's success gives one job in each of two other queues.
// The parents' queue keeps records.
type staged struct {
	fates []fate // by job number, which a parent and its stages share
}

func (*staged) queues() map[string]string {
	settings := map[string]string{parentQueue: quickRetries + ", " + everyRecord}
	for _, name := range stageQueues {
		settings[name] = quickRetries
	}
	return settings
}

func (*staged) otherKeys() []string { return nil }

func stagePayload(n int) string {
	return fmt.Sprintf(`{"n":%d,"fail":%t,"odd":[123456789012345678901234567890,[],"\ud800"]}`, n, n%50 == 0)
}

func (s *staged) produce(w *world) {
	const batch, key = 10, "queue:" + parentQueue
	rng := rand.New(rand.NewPCG(w.seed, 102))
	for w.calm.Err() == nil {
		command := []any{"lpush", key}
		for n := len(s.fates); n < len(s.fates)+batch; n++ {
			command = append(command, fmt.Sprintf(
				`{%[7]s"payload":{"n":%[1]d,"sleep":%d,"fail":%t},"then":[{"queue":%q,"payload":%[6]s},{"queue":%[5]q,"payload":%[6]s}]}`,
				n, rng.IntN(2)*rng.IntN(50), rng.IntN(20) == 0, stageQueues[0], stageQueues[1], stagePayload(n), priorityField(somePriority(rng))))
		}
		s.fates = append(s.fates, slices.Repeat([]fate{w.write(key, command...)}, batch)...)
		w.pause(50 * time.Millisecond)
	}
}

func (s *staged) check(w *world, r *report) {
	parents := w.runsByJob(parentQueue, len(s.fates))
	for _, name := range stageQueues {
		for n, runs := range w.runsByJob(name, len(s.fates)) {
			if s.fates[n] == kept {
				r.counts[rowStages]++
				if firstSuccess(runs) == nil {
					r.broken(rowLost, 1, "stage %s of job %d:%s, after%s", name, n, w.describe(runs), w.describe(parents[n]))
				}
			}
			if parent := firstSuccess(parents[n]); len(runs) > 0 && (parent == nil || runs[0].Start < parent.End) {
				r.broken(rowEarly, 1, "stage %s of job %d:%s, after%s", name, n, w.describe(runs), w.describe(parents[n]))
			}
			// A parent that runs again after a crash still settles once. Only a failover can undo a settlement.
			undone := slices.ContainsFunc(parents[n], func(r *run) bool { return r.atFailover })
			if undone && len(parents[n]) == 1 && len(runs) > 1 && runs[0].Ref == runs[1].Ref {
				runs[0].atFailover = true // Its one run was settled on both primaries, and an instance delivered the old one's stage late.
			}
			if len(parents[n]) < 2 || !undone {
				judgeRuns(w, r, stagePayload(n), runs)
			} else if len(runs) > 1 {
				r.counts[rowRepeatFailover]++
			}
		}
	}
	records, since := s.countRecords(w)
	for n, fate := range s.fates {
		if fate != kept {
			continue
		}
		// The oldest records give way while Redis is full.
		success := firstSuccess(parents[n])
		if r.counts[rowJobs]++; records[n] > 1 || records[n] == 0 && success != nil && success.End > since.UnixNano() {
			r.broken(rowRecords, 1, "job %d has %d records, after%s", n, records[n], w.describe(parents[n]))
		}
	}
}

// countRecords counts the records of each parent's success. A failover that undoes one undoes the success with it.
// It also returns a time from which no record has given way.
func (*staged) countRecords(w *world) (counts map[int]int, since time.Time) {
	batches, err := w.client.LRange(w.t.Context(), w.companion("queue:"+parentQueue, "records"), 0, -1).Result()
	require.NoError(w.t, err)
	require.NotEmpty(w.t, batches)
	counts = map[int]int{}
	finished := int64(0)
	for i, rest := range batches {
		for rest != "" { // Each record follows a line with its length.
			text, after, _ := strings.Cut(rest, "\n")
			length, err := strconv.Atoi(text)
			require.NoError(w.t, err)
			lines := strings.SplitN(after[:length], "\n", 3)
			if rest = after[length:]; gjson.Get(lines[0], "outcome").Str == "succeeded" {
				counts[int(gjson.Get(lines[1], "payload.n").Int())]++
			}
			if i < 10 { // The very first may have been held up by a fault.
				finished = max(finished, gjson.Get(lines[0], "finished_at").Int())
			}
		}
	}
	return counts, time.Unix(finished+2, 0)
}
