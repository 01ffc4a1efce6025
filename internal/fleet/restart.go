package fleet

import (
	"context"
	"slices"
	"strings"

	"jobd/internal/store"
	"jobd/internal/store/script"
)

// maxRequests is how many requests may wait between a heartbeat and their reader.
const maxRequests = 64

var askScript = script.Load("ask", sources)

// Workers is what an instance says of its worker processes.
type Workers struct {
	// Pools has the queues of each pool.
	Pools map[string][]string `json:"pools,omitempty"`
	// Process is the queues that have a process handler.
	Process []string `json:"process,omitempty"`
	// Answers is by the id of a recent Request.
	Answers map[string]Answer `json:"answers,omitempty"`
}

// Request asks an instance to restart the workers of a queue or a pool. Neither part has a space, a quote or a colon.
type Request struct{ ID, Name string }

// Answer is how far an instance has got with a Request.
type Answer struct {
	Done  bool   `json:"done,omitempty"`
	Error string `json:"error,omitempty"`
}

// Sharing lists the instance's queues that use the handler of the named queue or, if it has no such queue, of the named pool.
func (a About) Sharing(name string) []string {
	var pools map[string][]string
	if a.Workers != nil {
		pools = a.Workers.Pools
	}
	if !slices.Contains(a.Queues, name) {
		return pools[name]
	}
	for _, queues := range pools {
		if slices.Contains(queues, name) {
			return queues
		}
	}
	return []string{name}
}

// Ask leaves a request for an instance's next heartbeat. It may be lost, so the caller
// repeats it while the record has neither the request nor an answer.
func Ask(ctx context.Context, db *store.Store, instance string, r Request) error {
	a := map[string]any{"name": instance, "request": r.ID + ":" + r.Name}
	_, err := askScript.Run(ctx, db.Client(), []string{db.InstancesKey()}, a, &struct{}{})
	return err
}

func parseRequests(text string) (requests []Request) {
	for word := range strings.FieldsSeq(text) {
		id, name, _ := strings.Cut(word, ":")
		requests = append(requests, Request{id, name})
	}
	return requests
}
