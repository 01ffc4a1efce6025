package main

import (
	"context"
	"slices"
	"testing"

	"jobd.example/sdk/jobdtest"
)

// The whole workflow runs here, with no Redis, no jobd and no waiting.
func TestWelcome(t *testing.T) {
	run := jobdtest.Run[string](context.Background(), newWorker(), welcomeTask.Job(group{Names: []string{"Ada", "Grace"}}))
	if run.Err != nil {
		t.Fatal(run.Err)
	}
	if want := "Hello, Ada! Hello, Grace!"; run.Value != want {
		t.Errorf("the result is %q, want %q", run.Value, want)
	}
	if want := []string{"invite"}; !slices.Equal(run.Steps, want) {
		t.Errorf("the steps are %q, want %q", run.Steps, want)
	}
}
