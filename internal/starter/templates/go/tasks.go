package main

import (
	"context"
	"strings"
	"time"

	"jobd.example/sdk/jobd"
)

var (
	greetTask   = jobd.Task[person, string]{Queue: "default", Type: "greet"}
	welcomeTask = jobd.Task[group, string]{Queue: "default", Type: "welcome"}
)

type person struct {
	Name string `json:"name"`
}

type group struct {
	Names []string `json:"names"`
}

func newWorker() *jobd.Worker {
	worker := new(jobd.Worker)
	greetTask.Handle(worker, greet)
	welcomeTask.Handle(worker, welcome)
	return worker
}

// greet is a plain job. An error would make jobd retry it.
func greet(_ context.Context, p person) (string, error) {
	return "Hello, " + p.Name + "!", nil
}

// welcome is a workflow. A wait returns jobd.ErrSuspended. Once it is over, the function runs again from the top, and
// the calls that have finished return what was stored.
func welcome(ctx context.Context, g group) (string, error) {
	guests, err := jobd.Step(ctx, "invite", func(ctx context.Context) (guests []person, _ error) {
		jobd.Logf(ctx, "inviting %d guests", len(g.Names))
		for _, name := range g.Names {
			guests = append(guests, person{Name: name})
		}
		return guests, nil
	})
	if err != nil {
		return "", err
	}
	greetings, err := jobd.Children[string](ctx, "greet", greetTask.Jobs(guests))
	if err != nil {
		return "", err
	}
	if err := jobd.Sleep(ctx, "pause", time.Second); err != nil {
		return "", err
	}
	return strings.Join(greetings, " "), nil
}
