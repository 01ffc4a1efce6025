package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"jobd.example/sdk/jobd"
)

type operation struct {
	Op, Name, Text, Signal, Message, How, Note, Via, Key, ID string
	Size, Count, Attempt, Priority                           int
	For, Timeout, Delay                                      duration
	Value                                                    json.RawMessage
	Names                                                    []string
	Scripts                                                  []json.RawMessage
	OnChildFailure                                           string `json:"on_child_failure"`
	Share                                                    float64
	Then                                                     bool
}

type duration struct{ time.Duration }

func (d *duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = time.ParseDuration(string(text))
	return err
}

func runScript(ctx context.Context, payload json.RawMessage) (values []any, err error) {
	if file := ""; json.Unmarshal(payload, &file) == nil {
		if payload, err = os.ReadFile(file); err != nil {
			return nil, err
		}
	}
	var operations []operation
	if err := json.Unmarshal(payload, &operations); err != nil {
		return nil, err
	}
	values = make([]any, len(operations))
	for i, op := range operations {
		values[i], err = op.perform(ctx)
		if errors.Is(err, jobd.ErrTimeout) {
			values[i] = map[string]bool{"timed_out": true}
		} else if err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (op operation) perform(ctx context.Context) (any, error) {
	switch op.Op {
	case "value":
		return op.Value, nil
	case "mark":
		return nil, mark(ctx, op.Text)
	case "gate":
		return nil, gate(ctx, op.Name)
	case "step":
		if op.Size > 0 {
			return markedStep(ctx, op.Name, strings.Repeat("x", op.Size))
		}
		return markedStep(ctx, op.Name, op.Value)
	case "steps":
		return atOnce(op.Names, func(name string) (any, error) { return markedStep(ctx, name, name) })
	case "sleep":
		return nil, jobd.Sleep(ctx, op.Name, op.For.Duration)
	case "wait":
		value, err := jobd.WaitFor[any](ctx, op.Signal, op.options()...)
		return map[string]any{"value": value}, err
	case "children":
		if op.OnChildFailure == "continue" {
			return jobd.ChildOutcomes[any](ctx, op.Name, script.Jobs(op.Scripts), op.options()...)
		}
		return jobd.Children[any](ctx, op.Name, script.Jobs(op.Scripts), op.options()...)
	case "fan":
		return jobd.Children[int](ctx, op.Name, op.echoes)
	case "two_waits":
		return atOnce([]string{"a", "b"}, func(signal string) (any, error) { return jobd.WaitFor[any](ctx, signal) })
	case "swallow":
		_, _ = jobd.WaitFor[any](ctx, "go")
	case "fail":
		if op.Attempt == 0 || op.Attempt == jobd.Info(ctx).Attempt {
			return nil, explode(op.How, errors.New(op.Message))
		}
	case "not_json":
		return func() {}, nil
	case "print":
		fmt.Println(op.Text)
		child := exec.CommandContext(ctx, "echo", `{"seq":1,"ok":tr`)
		child.Stdout = os.Stdout
		return nil, child.Run()
	case "log":
		jobd.Logf(ctx, "%s", op.Text)
	case "progress":
		jobd.Progress(ctx, op.Share, op.Note)
	case "until_cancelled":
		err := mark(ctx, "started")
		<-ctx.Done()
		return nil, errors.Join(err, mark(ctx, "stopped"), ctx.Err())
	case "info":
		return jobd.Info(ctx), nil
	case "enqueue":
		return nil, op.enqueue(ctx)
	case "signal":
		return nil, clients[op.Via].Signal(ctx, "main", op.ID, op.Signal, op.Value)
	default:
		return nil, fmt.Errorf("unknown operation %q", op.Op)
	}
	return nil, nil
}

func (op operation) options() []jobd.WaitOption {
	options := []jobd.WaitOption{jobd.Named(op.Name)}
	if op.Timeout.Duration > 0 {
		options = append(options, jobd.Timeout(op.Timeout.Duration))
	}
	return options
}

func (op operation) echoes(yield func(jobd.Job) bool) {
	for i := range op.Count {
		if !yield(echo.Job(json.RawMessage(strconv.Itoa(i)))) {
			return
		}
	}
}

func atOnce(names []string, call func(string) (any, error)) ([]any, error) {
	values, errs := make([]any, len(names)), make([]error, len(names))
	var calls sync.WaitGroup
	for i, name := range names {
		calls.Add(1)
		go func() {
			defer calls.Done()
			values[i], errs[i] = call(name)
		}()
	}
	calls.Wait()
	return values, errors.Join(errs...)
}

func explode(how string, err error) error {
	switch how {
	case "permanent":
		return jobd.Permanent(err)
	case "unavailable":
		return jobd.Unavailable(err)
	case "retry_after":
		return jobd.RetryAfter(time.Hour, err)
	}
	panic(err)
}
