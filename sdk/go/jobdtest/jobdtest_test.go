package jobdtest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"jobd.example/sdk/jobd"
	"jobd.example/sdk/jobdtest"
)

var (
	double = jobd.Task[int, int]{Queue: "q", Type: "double"}
	sum    = jobd.Task[[]int, int]{Queue: "q", Type: "sum"}
	ask    = jobd.Task[any, int]{Queue: "q", Type: "ask"}
	parent = jobd.Task[any, any]{Queue: "q", Type: "parent"}
)

func newWorker(handler func(context.Context, any) (any, error)) *jobd.Worker {
	worker := new(jobd.Worker)
	double.Handle(worker, func(_ context.Context, n int) (int, error) {
		if n < 0 {
			return 0, jobd.Permanent(errors.New("negative"))
		}
		return 2 * n, nil
	})
	sum.Handle(worker, func(_ context.Context, numbers []int) (total int, _ error) {
		for _, n := range numbers {
			total += n
		}
		return total, nil
	})
	ask.Handle(worker, func(ctx context.Context, _ any) (int, error) { return jobd.WaitFor[int](ctx, "number") })
	parent.Handle(worker, handler)
	return worker
}

func prints(t *testing.T, want string, values ...any) {
	t.Helper()
	if got := fmt.Sprintln(values...); got != want+"\n" {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestDeclaredChildrenAndStages(t *testing.T) {
	join := sum.Stage()
	join.Children = []jobd.Job{double.Stage(), double.Job(10)}
	job := double.Job(1)
	job.Key, job.Then = "acme", []jobd.Job{join}
	result := jobdtest.Run[int](context.Background(), newWorker(nil), job)
	last := result.Jobs[len(result.Jobs)-1]
	prints(t, "2 <nil> 4 24 acme", result.Value, result.Err, len(result.Jobs), string(last.Result), last.Key)
}

func TestChildren(t *testing.T) {
	piped := double.Job(1)
	piped.Then = []jobd.Job{double.Stage()}
	jobs := slices.Values([]jobd.Job{piped, double.Job(-1), ask.Job(nil)})
	outcomes := newWorker(func(ctx context.Context, _ any) (any, error) {
		return jobd.ChildOutcomes[int](ctx, "all", jobs, jobd.Timeout(time.Hour))
	})
	results := newWorker(func(ctx context.Context, _ any) (any, error) { return jobd.Children[int](ctx, "all", jobs) })
	ctx, number := context.Background(), jobdtest.Signal{Name: "number", Value: 9}

	prints(t, "[{succeeded 4 } {dead 0 negative} {succeeded 9 }]", jobdtest.Run[[]jobd.Outcome[int]](ctx, outcomes, parent.Job(nil), number).Value)
	prints(t, `"all": the wait timed out`, jobdtest.Run[any](ctx, outcomes, parent.Job(nil)).Err)
	prints(t, "child 1 is dead: negative", jobdtest.Run[any](ctx, results, parent.Job(nil), number).Err)
	prints(t, "true", errors.Is(jobdtest.Run[any](ctx, results, parent.Job(nil)).Err, jobdtest.ErrNoSignal))
}

func TestARetrySkipsStepsAndTheTraceHasEverything(t *testing.T) {
	worker := newWorker(func(ctx context.Context, _ any) (any, error) {
		_, err := jobd.Step(ctx, "send", func(ctx context.Context) ([]jobd.Receipt, error) {
			jobd.Logf(ctx, "sending %d", 5)
			jobd.Progress(ctx, 0.5, "half")
			return (*jobd.Client)(nil).Enqueue(ctx, double.Job(5))
		})
		return nil, errors.Join(err, fmt.Errorf("attempt %d", jobd.Info(ctx).Attempt))
	})
	job := parent.Job(nil)
	job.MaxAttempts, job.Meta = 3, map[string]string{"traceparent": "00-1", "other": "x"}
	result := jobdtest.Run[any](context.Background(), worker, job)
	prints(t, "attempt 3 [send] [sending 5] [{0.5 half}] 1 5 map[traceparent:00-1]",
		result.Err, result.Steps, result.Logs, result.Progress, len(result.Enqueued), result.Enqueued[0].Payload, result.Enqueued[0].Meta)
}

func TestAnEndedContextEndsTheRun(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	worker := newWorker(func(ctx context.Context, _ any) (any, error) {
		cancel()
		return jobd.Step(ctx, "late", func(context.Context) (any, error) { panic("it ran") })
	})
	prints(t, "context canceled", jobdtest.Run[any](ctx, worker, parent.Job(nil)).Err)
}

func TestASignalFromAHandlerReachesOnlyItsJob(t *testing.T) {
	var client *jobd.Client
	job := parent.Job(nil)
	job.Then = []jobd.Job{{Type: ask.Type, ID: "asker"}}
	result := jobdtest.Run[any](context.Background(), newWorker(func(ctx context.Context, _ any) (any, error) {
		return nil, errors.Join(client.Signal(ctx, "q", "another", "number", 1), client.Signal(ctx, "q", "asker", "number", 2))
	}), job)
	prints(t, "<nil> 2", result.Err, string(result.Jobs[1].Result))
}
