package chaos

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

// removeLeftovers is for after a failover that lost writes. The first copy of a child whose parent ran again belongs to
// no tree, so nobody cancels or retries it. This removes the jobs that are left and notes them, for the check to judge.
func (f *flows) removeLeftovers(w *world) (removed bool) {
	w.mu.Lock()
	lostWrites := slices.ContainsFunc(w.incidents, func(in *incident) bool { return len(in.lost) > 0 })
	w.mu.Unlock()
	if !lostWrites {
		return false
	}
	client := &http.Client{Timeout: patience, Transport: &http.Transport{}}
	var removals []func()
	for _, queue := range flowQueues {
		for _, state := range []string{"suspended", "scheduled", dead} {
			status, body, err := w.request(client, w.members[0], http.MethodGet, queue+"/jobs?state="+state, "")
			assert.True(w.t, status == http.StatusOK && gjson.GetBytes(body, "jobs").IsArray(), "%d %.300s %v", status, body, err)
			for _, job := range gjson.GetBytes(body, "jobs").Array() {
				n, method, route := f.nodes[job.Get("id").Int()], http.MethodPost, "/cancel"
				if n.leftover = fmt.Sprintf("%.600s", job.Raw); state == dead {
					method, route = http.MethodDelete, "/dead"
				}
				// What this fails to remove is reported as stranded.
				removals = append(removals, func() {
					_, _, _ = w.request(client, w.members[0], method, fmt.Sprint(queue, route, "?id=", n.number), "")
				})
			}
		}
	}
	for _, remove := range removals {
		remove()
	}
	return len(removals) > 0
}

// leftover lets only such a copy be left, or a parent that went dead because a failover had undone its cancel
// and not its children's. The operator cancels that parent's type, and so never looks for it in the dead list.
func (j *judge) leftover(n *node, from origin) {
	if n.leftover == "" {
		return
	}
	j.r.counts[flowRow+"jobs that were left after a failover"]++
	deadOfChildren := slices.ContainsFunc(n.eventsOf(dead), func(e event) bool { return strings.Contains(e.err, childrenFailed) })
	j.broken(rowStranded, from.doubled || j.cancelUndone && deadOfChildren, n, "it was left as %s", n.leftover)
}
