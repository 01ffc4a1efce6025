package jobd_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"jobd.example/sdk/jobd"
)

type handler = func(context.Context, int64) (any, error)

func workerOf(h handler) *jobd.Worker {
	worker := new(jobd.Worker)
	jobd.Task[int64, any]{Queue: "q", Type: "t"}.Handle(worker, h)
	return worker
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s is not in %.2000s", part, text)
		}
	}
}

func sleep(ctx context.Context, _ int64) (any, error) { return nil, jobd.Sleep(ctx, "a", time.Second) }
func results(ctx context.Context, _ int64) (any, error) {
	return jobd.Children[any](ctx, "a", OCR.Jobs(nil))
}

type stackError struct{ error }

func (stackError) Format(f fmt.State, _ rune) { fmt.Fprint(f, "with a stack: ", f.Flag('+')) }

func recurse(depth int) int {
	if depth == 0 {
		panic("at the bottom")
	}
	return recurse(depth-1) + 1
}

func TestAnswers(t *testing.T) {
	const (
		forGood  = `"permanent":true`
		children = `"state":{"sdk":1,"done":{},"waiting":{"name":"a","kind":"children"}},`
	)
	for name, c := range map[string]struct {
		members string
		handler handler
		want    []string
	}{
		"a big integer": {`"payload":9007199254740993,`, func(_ context.Context, n int64) (any, error) { return n, nil },
			[]string{`"result":9007199254740993`}},
		"a payload of another type": {`"payload":"x",`, sleep, []string{"does not fit", forGood}},
		"a foreign state":           {`"state":{"page":4},`, sleep, []string{"not written by this library", forGood}},
		"a later state":             {`"state":{"sdk":2,"done":{}},`, sleep, []string{"later version", forGood}},
		"a wait that was not ended": {`"state":{"sdk":1,"done":{},"waiting":{"name":"a","kind":"sleep"}},`, sleep, []string{`"wait":{"for":1}`}},
		"results that are left out": {children + `"resumed":{"by":"children"},`, results, []string{"16 MiB", forGood}},
		"a dead child among results": {children + `"resumed":{"by":"children","results":[{"outcome":"dead"}]},`, results,
			[]string{"child 0", forGood}},
		"outcomes in place of results": {`"state":{"sdk":1,"done":{"a":{"kind":"children","value":[],"outcomes":true}}},`, results,
			[]string{"ChildOutcomes", forGood}},
		"results in place of outcomes": {`"state":{"sdk":1,"done":{"a":{"kind":"children","value":[{}]}}},`,
			func(ctx context.Context, _ int64) (any, error) {
				return jobd.ChildOutcomes[any](ctx, "a", OCR.Jobs(nil))
			},
			[]string{"ChildOutcomes", forGood}},
		"a dropped error of a step of another type": {`"state":{"sdk":1,"done":{"a":{"kind":"step","value":"x"}}},`,
			func(ctx context.Context, _ int64) (any, error) {
				n, _ := jobd.Step(ctx, "a", func(context.Context) (int, error) { return 1, nil })
				return n, nil
			}, []string{"does not fit", forGood}},
		"a wait inside a step": {"", func(ctx context.Context, n int64) (any, error) {
			return jobd.Step(ctx, "outer", func(ctx context.Context) (any, error) { return sleep(ctx, n) })
		}, []string{"inside the step", forGood}},
		"a step after a dropped wait": {"", func(ctx context.Context, n int64) (any, error) {
			_, _ = sleep(ctx, n)
			_, _ = jobd.Step(ctx, "b", func(context.Context) (any, error) { panic("it ran") })
			return nil, errors.New("another")
		}, []string{`"wait":{"for":1}`, "another"}},
		"a step that is never confirmed": {"", func(ctx context.Context, _ int64) (any, error) {
			return jobd.Step(ctx, "a", func(context.Context) (int, error) { return 1, nil })
		}, []string{`"ok":false`, "closed the worker's input"}},
		"a child that is not JSON": {"", func(ctx context.Context, _ int64) (any, error) {
			return jobd.Children[any](ctx, "a", slices.Values([]jobd.Job{{}, {Payload: math.NaN()}}))
		}, []string{"child 1", forGood}},
		"wrapped marks": {"", func(context.Context, int64) (any, error) {
			return nil, fmt.Errorf("outer: %w", jobd.Unavailable(jobd.RetryAfter(time.Minute, io.EOF)))
		}, []string{`"error":"outer: EOF","unavailable":true,"retry_after":60`}},
		"an error with a stack": {"", func(context.Context, int64) (any, error) { return nil, jobd.Permanent(stackError{io.EOF}) },
			[]string{"with a stack: true"}},
		"a deep panic": {"", func(context.Context, int64) (any, error) { return recurse(500), nil },
			[]string{"panic: at the bottom", "recurse"}},
		"the end of the goroutine": {"", func(context.Context, int64) (any, error) { runtime.Goexit(); return nil, nil }, []string{"Goexit"}},
		"progress that is no number": {"", func(ctx context.Context, _ int64) (any, error) {
			jobd.Progress(ctx, math.NaN(), "a")
			jobd.Progress(ctx, math.Inf(1), "b")
			return nil, nil
		}, []string{`{"seq":1,"note":"a"}`, `"progress":1,"note":"b"`}},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			if err := workerOf(c.handler).Serve(context.Background(), strings.NewReader(`{`+c.members+`"seq":1,"type":"t"}`), &out); err != nil {
				t.Fatal(err)
			}
			contains(t, out.String(), c.want...)
		})
	}
}

func TestAStepReturnsOnlyWhenItIsSaved(t *testing.T) {
	for line, want := range map[string]string{`{"saved":1}`: `"ok":true,"result":7`, `{"cancel":1}`: "jobd stopped the job"} {
		workerIn, in := io.Pipe()
		out, workerOut := io.Pipe()
		worker := workerOf(func(ctx context.Context, _ int64) (any, error) {
			return jobd.Step(ctx, "a", func(context.Context) (int, error) { return 7, nil })
		})
		served := make(chan error)
		go func() { served <- worker.Serve(context.Background(), workerIn, workerOut) }()
		lines := bufio.NewScanner(out)
		next := func() string { lines.Scan(); return lines.Text() }

		contains(t, next(), `{"ready":true,"protocol":2,"concurrency":100}`)
		fmt.Fprintln(in, `{"seq":1,"queue":"q"}`)
		contains(t, next(), `{"seq":1,"state":{"sdk":1,"done":{"a":{"kind":"step","value":7}}}}`)
		fmt.Fprintln(in, "{\"saved\":2}\n{\"cancel\":2}\n"+line)
		contains(t, next(), want)
		in.Close()
		if err := <-served; err != nil {
			t.Error(err)
		}
	}
}

func TestServeEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	open, closer := io.Pipe()
	defer closer.Close()
	var out strings.Builder
	err := workerOf(func(ctx context.Context, _ int64) (any, error) {
		cancel()
		<-ctx.Done()
		return "stopped", nil
	}).Serve(ctx, io.MultiReader(strings.NewReader(`{"seq":1,"type":"t"}`+"\n"), open), &out)
	contains(t, fmt.Sprint(err, out.String()), "context canceled", `"result":"stopped"`)
}

func TestADurableCallNeedsAJob(t *testing.T) {
	contains(t, fmt.Sprint(jobd.Sleep(context.Background(), "a", 0)), "not that of a running job")
}
