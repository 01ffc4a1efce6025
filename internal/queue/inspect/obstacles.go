package inspect

import (
	"context"
	"strings"

	"jobd/internal/job"
	"jobd/internal/queue"
)

// Obstacles is what other jobs mean for a job that is not running.
type Obstacles struct {
	// Replaced says that a later job has had its debounce name. Latest is that job's ref, unless it has ended.
	Replaced bool
	Latest   string
	// Running is the ref of the job that runs under its debounce name.
	Running string
	// Retry is the ref of the job for which its ordered key waits.
	Retry string
}

// ReadObstacles reads the markers of a job's debounce name and key. One that cannot be read counts as absent.
func ReadObstacles(ctx context.Context, q *queue.Queue, j *job.Job) (o Obstacles) {
	client := q.Client()
	if j.Debounce != "" {
		if fields, err := client.HMGet(ctx, q.Companion("debounce:"+j.Debounce), "job:"+j.Ref, "latest", "started").Result(); err == nil {
			o.Latest, _ = fields[1].(string)
			o.Replaced = fields[0] != nil && o.Latest != j.Ref
			if client.Exists(ctx, q.Companion(string(queue.DebounceList(j)))).Val() == 1 {
				o.Running, _ = fields[2].(string)
			}
		}
	}
	if j.Key != "" {
		if ref, _, _ := strings.Cut(client.Get(ctx, q.Companion("holder:"+j.LaneKey())).Val(), " "); ref != j.Ref {
			o.Retry = ref
		}
	}
	return o
}
