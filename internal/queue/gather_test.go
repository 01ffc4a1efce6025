package queue_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"jobd/internal/job"
	"jobd/internal/queue"
)

func TestOnlyAParentThatHasNotRunDiesOfItsChildren(t *testing.T) {
	const ofChildren = "1 of 2 children did not succeed; the first is a in queue q, which ended dead"
	died := func(reason string, started bool) bool {
		j := &job.Job{}
		j.LastError, j.Started = reason, started
		return queue.DiedOfChildren(j)
	}
	assert.True(t, died(ofChildren, false))
	assert.False(t, died(ofChildren, true), "its handler has passed on another job's error")
	assert.False(t, died("its children's results are over 16 MiB together", false))
}
