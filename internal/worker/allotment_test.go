package worker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func targets(size, handlerRoom int, all ...*share) (got []int) {
	a := allotment{size: size}
	a.allot(all, handlerRoom, time.Time{})
	for _, s := range all {
		got = append(got, s.target)
	}
	return got
}

func TestSlotsGoByWeightAndWhatOneQueueCannotUseGoesToTheOthers(t *testing.T) {
	t.Parallel()
	wanting := func(weight float64, jobs int) *share { return &share{weight: weight, wanted: jobs} }
	assert.Equal(t, []int{20, 2}, targets(22, 99, wanting(10, 22), wanting(1, 22)))
	assert.Equal(t, []int{0, 22}, targets(22, 99, wanting(10, 0), wanting(1, 22)))
	assert.Equal(t, []int{4, 6, 12}, targets(22, 99, wanting(10, 4), wanting(1, 22), wanting(2, 22)))
	assert.Equal(t, []int{10, 1}, targets(100, 11, wanting(10, 100), wanting(1, 100)), "the handler has fewer than the pool")
}

func TestASlotThatCannotBeDividedIsSharedOverTime(t *testing.T) {
	t.Parallel()
	for name, lengths := range map[string][2]int{"equal jobs": {1, 1}, "the light queue's are slow": {1, 100}, "the heavy queue's are slow": {100, 1}} {
		all, now := []*share{{weight: 10, wanted: 1}, {weight: 1, wanted: 1}}, time.Unix(0, 0)
		a := allotment{size: 1, allotted: now}
		var had [2]float64
		for now.Unix() < 100_000 {
			a.allot(all, 1, now)
			i := a.room(all, all[1], 1, 1)
			all[i].taken, all[i].wanted, had[i], now = 1, 0, had[i]+float64(lengths[i]), now.Add(time.Duration(lengths[i])*time.Second)
			a.allot(all, 1, now)
			all[i].taken, all[i].wanted = 0, 1
		}
		assert.InEpsilon(t, 10, had[0]/had[1], 0.05, name)
	}
}

func TestASlotIsNotAnotherQueuesUntilRedisHasItsSettlement(t *testing.T) {
	t.Parallel()
	stalled, other := &share{weight: 1, held: 8}, &share{weight: 1, wanted: 10}
	a, all := allotment{size: 10}, []*share{stalled, other}
	a.allot(all, 99, time.Time{})
	assert.Equal(t, 2, a.room(all, other, 10, 99))
}
