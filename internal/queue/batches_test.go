package queue_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/queuetest"
)

// awaitGo has every job in the queue wait for the signal "go". It returns the jobs, and the values that they had been given, by their ids.
func (f fixture) awaitGo(o *queue.Owner) (jobs map[string]*job.Job, values map[string]string) {
	jobs, values = map[string]*job.Job{}, map[string]string{}
	f.ReadAll(nil)
	for _, c := range f.Exchange(o, 100).Claimed {
		j := f.Read(c)
		require.NotContains(f, jobs, j.ID)
		jobs[j.ID], values[j.ID] = j, string(j.Signalled)
		j.Suspend(job.Wait{Since: time.Now(), Signal: "go"})
		o.Settle(c, &queue.Settlement{Report: queue.Report{Job: j}, Effects: []queue.Effect{queue.SuspendJob(j)}})
	}
	f.Exchange(o, 0)
	return jobs, values
}

func TestSignalsThatAreReadTogetherServeOneWaitEach(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("waiter")
		f.LPush(`{"id":"a"}`, `{"id":"b"}`, `{"id":"c"}`)
		jobs, _ := f.awaitGo(o)
		var signals []any
		for i, name := range []string{"a", "a", jobs["b"].Ref, "b", "c", jobs["c"].Ref} {
			signals = append(signals, fmt.Sprintf(`{"signal":"go","id":%q,"payload":%d}`, name, i))
		}
		f.LPush(signals...)
		for _, want := range []map[string]string{{"a": "0", "b": "2", "c": "4"}, {"a": "1", "b": "3", "c": "5"}, {}} {
			_, values := f.awaitGo(o)
			require.Equal(f, want, values)
		}
		assert.Len(f, f.Members("suspended:awaiting"), 3)
	})
}

func TestAChildsResultCountsOnceHoweverItIsRepeated(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.Join("parent")
		f.LPush(`{"children":[{},{},{},{}]}`)
		f.ReadAll(nil)
		require.NoError(f, f.Q.Outbox().Relay(f.Context()))
		children := f.Exchange(o, 4).Claimed
		require.Len(f, children, 4)

		// Each step ends some children in one call.
		for step, c := range []struct {
			ending []int
			open   int
		}{{[]int{0, 0}, 3}, {[]int{0, 1}, 2}, {[]int{1}, 2}, {[]int{2, 3}, 0}, {[]int{3}, 0}} {
			for _, i := range c.ending {
				r := queue.Report{Job: f.Read(children[i]), Outcome: job.Succeeded, Result: []byte(strconv.Itoa(step))}
				o.Apply(r.EndEffects(queue.Keeping{}, time.Now())...)
			}
			f.Exchange(o, 0)
			require.NoError(f, f.Q.Outbox().Relay(f.Context()))
			families, err := f.Q.Families(f.Context(), f.Read(children[0]).Parent.Family)
			require.NoError(f, err)
			require.Equal(f, []int{c.open, 4 - c.open}, []int{families[0].Open, families[0].Ended})
		}
		f.ReadAll(nil)
		resumed := f.Exchange(o, 2).Claimed
		require.Len(f, resumed, 1)
		parent := &queue.Gathering{Job: f.Read(resumed[0])}
		require.NoError(f, f.Q.Gather(f.Context(), []*queue.Gathering{parent}))
		assert.Equal(f, "[0,1,3,3]", string(parent.Job.Input()))
	})
}

func TestManyBatchesPassInOrderAroundThoseThatAQueueRefuses(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o, good, odd := f.Join("stages"), queue.New(f.Store, "good"), queue.New(f.Store, "odd")
		require.NoError(f, odd.Client().Set(f.Context(), odd.Key(), "theirs", 0).Err())
		var want []string
		for i := range 50 {
			want = append([]string{fmt.Sprintf(`{"queue":"good","payload":%d}`, i)}, want...)
			if o.Apply(queue.Forward{Entry: want[0]}); i%2 == 0 {
				o.Apply(queue.Forward{Entry: `{"queue":"odd"}`})
			}
			f.Exchange(o, 0)
		}
		require.ErrorContains(f, f.Q.Outbox().Relay(f.Context()), "WRONGTYPE")
		require.Equal(f, want, good.Client().LRange(f.Context(), good.Key(), 0, -1).Val())

		require.NoError(f, odd.Client().Del(f.Context(), odd.Key()).Err())
		require.NoError(f, f.Q.Outbox().Relay(f.Context()))
		assert.Equal(f, want, good.Client().LRange(f.Context(), good.Key(), 0, -1).Val())
		assert.EqualValues(f, 25, odd.Client().LLen(f.Context(), odd.Key()).Val())
		assert.Zero(f, f.Q.Client().Exists(f.Context(), f.Q.Companion("outbox")).Val())
	})
}

func TestAnIDFindsTheLatestRecordInItsBatchThatIsNoDuplicate(t *testing.T) {
	queuetest.Everywhere(t, func(f fixture) {
		o := f.keeper(queue.Keeping{For: time.Hour, Bytes: 1 << 20})
		f.LPush(`{"id":"x"}`, `{"id":"x"}`, `{"id":"x"}`)
		outcomes, claims := []job.Outcome{job.Expired, job.Succeeded, job.Duplicate}, f.Exchange(o, 3).Claimed
		for i, c := range claims {
			o.Settle(c, &queue.Settlement{Report: queue.Report{Job: f.Read(c), Outcome: outcomes[i]}})
		}
		f.Exchange(o, 0)
		assert.Equal(f, job.Succeeded, f.record("x").Outcome)
		for i, c := range claims {
			assert.Equal(f, outcomes[i], f.record(f.Read(c).Ref).Outcome)
		}
	})
}
