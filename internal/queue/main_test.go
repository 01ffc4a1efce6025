package queue_test

import (
	"time"

	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/queue/queuetest"
)

// sendTo is where a test sends a claimed job.
type sendTo int

const (
	ended sendTo = iota
	requeued
	scheduled
	buried
	postponed
)

// send is the settlement that moves a job. The time is for a job that has to wait.
func send(j *job.Job, to sendTo, at time.Time) *queue.Settlement {
	effects := map[sendTo][]queue.Effect{
		requeued: {queue.RequeueJob(j)}, scheduled: {queue.ScheduleJob(j, at)}, buried: {queue.Bury{Entry: string(j.Encode())}}, postponed: {queue.PostponeJob(j, at)},
	}
	return &queue.Settlement{Report: queue.Report{Job: j}, Effects: effects[to]}
}

type fixture struct{ queuetest.Fixture }
