package main

import (
	"encoding/json"
	"os"
)

// servePool keeps a ledger for each of a pool's queues, at the prefix followed by the queue's name.
func servePool(prefix string, queues []string) {
	books := map[string]*book{}
	for _, queue := range queues {
		books[queue] = openBook(prefix+queue, os.Stdout)
	}
	serve(`{"ready":true,"concurrency":32}`, func(line []byte) {
		var job struct{ Queue string }
		must(json.Unmarshal(line, &job))
		books[job.Queue].run(line)
	}, func() {
		for _, b := range books {
			b.flush()
		}
	})
}
