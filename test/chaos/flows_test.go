package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"

	"jobd/internal/queue"
	"jobd/test/chaos/ledger"
)

const (
	// Only fragileQueue has runs that crash their worker.
	fragileQueue = ledger.FlowPrefix + "fragile"
	orderedQueue = ledger.FlowPrefix + "ordered"
	// The other queues have a process.
	commandFlowQueue = ledger.FlowPrefix + "command"
	urlFlowQueue     = ledger.FlowPrefix + "url"
	remoteFlowQueue  = ledger.FlowPrefix + "far"

	treeEvery = 120 * time.Millisecond
	// mostPending is how many jobs may be waiting or suspended before the producer pauses.
	mostPending = 300
)

var flowQueues = []string{ledger.FlowPrefix + "a", ledger.FlowPrefix + "b", fragileQueue, orderedQueue, commandFlowQueue, urlFlowQueue, remoteFlowQueue}

// A job's type says what the operator does to it.
const (
	toCancel            = "cancel"
	toCancelIfScheduled = "cancel-if-scheduled"
	toPurge             = "purge"
	toRetry             = "retry-if-dead"
	toDelete            = "delete-if-dead"
	toLeave             = "leave"
)

// action is what the operator does to the jobs of one type, as a route and as a command.
type action struct{ label, method, route, command string }

var actions = []action{
	{toCancel, http.MethodPost, "cancel?", "jobs cancel --yes"},
	{toCancelIfScheduled, http.MethodPost, "cancel?state=scheduled&", "jobs cancel --yes --state scheduled"},
	{toPurge, http.MethodPost, "purge?", "queue purge --yes"},
	{toRetry, http.MethodPost, "dead/retry?", "dead retry"},
	{toDelete, http.MethodDelete, "dead?", "dead purge --yes"},
}

// flows is the workload of workflows: random trees of jobs that wait for children, signals and times.
type flows struct {
	grower
	trees []*tree
}

func (*flows) queues() map[string]string {
	settings := map[string]string{}
	for _, name := range flowQueues {
		settings[name] = quickRetries + ", " + wholeHistory
	}
	settings[orderedQueue] += ", per_key: {ordered: true}"
	return settings
}

func (*flows) otherKeys() []string { return nil }

func (f *flows) produce(w *world) {
	ctx, dismiss := context.WithCancel(w.t.Context())
	var operators, signallers sync.WaitGroup
	config := filepath.Join(w.dir, "operator.yaml")
	assert.NoError(w.t, os.WriteFile(config, []byte(w.redisSettings(w.newProxy(w.t))), 0o600))
	for _, name := range flowQueues {
		operators.Go(func() { w.operate(ctx, name, config) })
	}

	f.rng = rand.New(rand.NewPCG(w.seed, 103))
	for ; w.calm.Err() == nil; w.pause(treeEvery) {
		if w.pendingFlows() < mostPending {
			t := f.grow(len(f.trees))
			f.trees = append(f.trees, t)
			w.plant(t, &signallers)
		}
	}
	signallers.Wait()
	if w.awaitTrees(); f.removeLeftovers(w) {
		w.awaitTrees()
	}
	dismiss()
	operators.Wait()
}

// awaitTrees is for the operator, whom the trees need until they have ended. A tree may grow
// before it shrinks, so its progress is that handlers run, or that a search has yet to be made.
func (w *world) awaitTrees() {
	began, progress, written := time.Now(), time.Now(), int64(0)
	w.awaitEmpty(ledger.FlowPrefix, func(int) bool {
		if size := w.flowLedgerSize(); size > written {
			progress, written = time.Now(), size
		}
		// A search takes hundreds of round trips, and so a minute or more while the plain queues fill both cores.
		if slices.ContainsFunc(flowQueues, func(name string) bool {
			return w.client.Exists(w.t.Context(), w.companion("queue:"+name, "chores")).Val() == 1
		}) {
			progress = time.Now()
		}
		return time.Since(progress) < patience/2 && time.Since(began) < 6*patience
	})
}

func (w *world) flowLedgerSize() (size int64) {
	paths, _ := filepath.Glob(w.ledgerPath("*", ledger.FlowPrefix+"*"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	return size
}

func (w *world) pendingFlows() (pending int) {
	for _, name := range flowQueues {
		pending += w.backlog("queue:"+name) + int(w.client.HLen(w.calm, w.companion("queue:"+name, "suspended")).Val())
	}
	return pending
}

// plant pushes a tree after its early signals, and has the others sent later. It never pushes a tree twice.
func (w *world) plant(t *tree, signallers *sync.WaitGroup) {
	for _, n := range t.nodes {
		for _, s := range n.signals() {
			if s.after < 0 && w.sendSignal(n, s) != kept {
				return
			}
		}
	}
	key := "queue:" + t.root.queue
	t.sent = time.Now().UnixNano()
	t.fate = w.write(key, "lpush", key, t.root.entry())
	for _, n := range t.nodes {
		for _, s := range slices.DeleteFunc(n.signals(), func(s *signal) bool { return s.after < 0 }) {
			signallers.Go(func() {
				w.awaitSuspension(n)
				time.Sleep(s.after)
				for start := time.Now(); w.sendSignal(n, s) != kept; time.Sleep(brief) {
					if !assert.Less(w.t, time.Since(start), 2*patience, "Redis confirms no signal") {
						return
					}
				}
			})
		}
	}
}

// awaitSuspension gives up after a while, since the job may never get that far.
func (w *world) awaitSuspension(n *node) {
	ids, hash := w.companion("queue:"+n.queue, "suspended:ids"), queue.HashID(strconv.Itoa(n.number))
	ctx, cancel := context.WithTimeout(w.calm, 5*lease)
	defer cancel()
	for ctx.Err() == nil && w.client.ZCount(ctx, ids, hash, hash).Val() == 0 {
		time.Sleep(brief)
	}
}

func (w *world) sendSignal(n *node, s *signal) fate {
	if s.copies++; s.sent == 0 {
		s.sent = time.Now().UnixNano()
	}
	key := "queue:" + n.queue
	return w.write(key, "lpush", key, fmt.Sprintf(`{"signal":%q,"id":"%d","payload":%s}`, s.name, n.number, s.value))
}

// operate goes through the actions again and again, so that one which meets a fault is made up for.
func (w *world) operate(ctx context.Context, name, config string) {
	const commandOneIn, usageError = 20, 2
	rng, client := rand.New(rand.NewPCG(w.seed, ledger.Hash([]byte(name)))), newAPIClient()
	for ctx.Err() == nil {
		for _, a := range actions {
			w.pause(time.Duration(rng.IntN(500)) * time.Millisecond)
			if rng.IntN(commandOneIn) > 0 {
				status, body, _ := w.request(client, w.members[rng.IntN(len(w.members))], a.method, name+"/"+a.route+"type="+a.label, "")
				assert.NotContains(w.t, []int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, status, "%s: %s", a.route, body)
				continue
			}
			cmd := exec.CommandContext(w.t.Context(), filepath.Join(w.bin, "jobd"), append(strings.Fields(a.command), name, "--type", a.label, "-c", config)...)
			cmd.Env = []string{}
			out, _ := cmd.CombinedOutput()
			assert.NotEqual(w.t, usageError, cmd.ProcessState.ExitCode(), "%s: %s", a.command, out)
		}
	}
}
