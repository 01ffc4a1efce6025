package main

import (
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"

	"jobd.example/sdk/jobd"
)

// sourcePaths returns a function that finds a file of the repository.
func sourcePaths(l *lab) func(name string) string {
	root, err := exec.CommandContext(l.ctx, "go", "list", "-m", "-f", "{{.Dir}}", "jobd").Output()
	l.check(err)
	return func(name string) string { return filepath.Join(strings.TrimSpace(string(root)), name) }
}

func librariesRow(l *lab) {
	path := sourcePaths(l)
	python := func(app string) settings {
		return settings{
			"process": []string{"python3", "-B", "-m", "jobd", "noop:" + app},
			"env":     settings{"PYTHONPATH": path("sdk/python/src") + ":" + path("bench/workers")},
		}
	}
	node := func(kind string) settings {
		return settings{"process": []string{"node", path("bench/workers/noop.mjs"), kind}}
	}
	workers := []struct {
		name  string
		queue settings
		must  bound
		drained
	}{
		{name: "the Python library, a plain function", queue: python("plain"), must: atLeast(3.5)},
		{name: "the Python library, an async function", queue: python("asynchronous"), must: atLeast(3.5)},
		{name: "the Node library, a plain function", queue: node("plain"), must: atLeast(3.5)},
		{name: "the Node library, an async function", queue: node("async"), must: atLeast(3.5)},
		{name: "the Go library", queue: settings{"process": []string{l.self, "library", newLedger(l, 0).path}}},
	}
	var peer drained
	sides := []func(*lab){func(l *lab) { peer = drainAsynq(l, l.size(15_000), false) }}
	for i := range workers {
		w := &workers[i]
		w.queue["concurrency"] = slots
		sides = append(sides, func(l *lab) { w.drained = drainCounted(l, w.queue, l.size(80_000)) })
	}
	l.alternate(sides...)
	for _, w := range workers {
		l.report.figure("Drain through "+w.name+", against asynq's in-process no-op", "×", w.rate/peer.rate, w.must, atLeast(5))
		l.report.drain("Libraries", "jobd and "+w.name, w.drained)
	}
	l.report.drain("Libraries", "asynq, in-process no-op", peer)
}

// serveLibrary is the no-op worker, written with the Go library.
func serveLibrary(*ledger, []string) error {
	var worker jobd.Worker
	task := jobd.Task[json.RawMessage, any]{Queue: queueName, Type: "rest"}
	task.Handle(&worker, func(context.Context, json.RawMessage) (result any, err error) { return result, err })
	return worker.Run(context.Background())
}
