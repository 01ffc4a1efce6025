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
		o.Latest, _, _ = strings.Cut(client.Get(ctx, q.Companion("debounce:"+j.Debounce)).Val(), " ")
		o.Replaced = o.Latest != j.Ref && client.HExists(ctx, q.Companion("replaced:"+j.Debounce), j.Ref).Val()
		running := client.Get(ctx, q.Companion(string(queue.DebounceList(j)))).Val()
		o.Running = running[strings.LastIndexAny(running, "~ ")+1:]
	}
	if j.Key != "" {
		if ref, _, _ := strings.Cut(client.Get(ctx, q.Companion("holder:"+j.LaneKey())).Val(), " "); ref != j.Ref {
			o.Retry = ref
		}
	}
	return o
}
