package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/test/chaos/ledger"
)

const (
	remotePool = "far"
	// silence is how long a remote process may run after the last ping that was answered.
	silence = lease * 3 / 10
	// pastSilence lets the server give a link's jobs to another while a job that was not stopped would still run.
	pastSilence = longestJob
)

var remoteQueues = []string{"far-a", "far-b"}

// outpost is the machine that works for one member, and runs one `jobd work` after another for the remote pool
// and for the remote workflows.
type outpost struct {
	w           *world
	pool, flows program
	relay       *relay
	// label names it, and names are those of its processes so far.
	label string
	names []string
}

func newOutpost(w *world, number int, server string) *outpost {
	return &outpost{w: w, pool: program{w: w}, flows: program{w: w}, relay: newRelay(w.t, server), label: fmt.Sprint("work-", number)}
}

// ledgers is how the paths of its worker's ledgers begin.
func (o *outpost) ledgers() string { return filepath.Join(o.w.dir, o.label+".") }

// follow makes those paths lead to the ledgers of an instance. A worker opens them once it is
// linked and ends with its link, so each run is recorded under the instance that started it.
func (o *outpost) follow(process string) {
	link := func(path, target string) {
		require.NoError(o.w.t, os.Symlink(filepath.Base(target), path+".new"))
		require.NoError(o.w.t, os.Rename(path+".new", path))
	}
	for _, queue := range append([]string{remoteFlowQueue}, remoteQueues...) {
		link(o.ledgers()+queue, o.w.ledgerPath(process, queue))
	}
	link(ledger.NotesPath(o.ledgers()+remoteFlowQueue), ledger.NotesPath(o.w.ledgerPath(process, remoteFlowQueue)))
}

func (o *outpost) start() {
	work := func(p *program, flag, target string, queues ...string) {
		p.name = fmt.Sprint(o.label, "-", target, "-", len(o.names)/2)
		o.names = append(o.names, p.name)
		p.launch(slices.Concat([]string{
			"work", "--server", "http://" + o.relay.addr, "--token", apiToken, flag, target,
			"--", filepath.Join(o.w.bin, "worker"), o.ledgers(), ledger.PoolMode,
		}, queues)...)
	}
	work(&o.pool, "--pool", remotePool, remoteQueues...)
	work(&o.flows, "--queue", remoteFlowQueue, remoteFlowQueue)
}

func (o *outpost) each(do func(*program)) {
	do(&o.pool)
	do(&o.flows)
}

func (o *outpost) signal(signal syscall.Signal) { o.each(func(p *program) { p.signal(signal) }) }

var linkFaults = []fault{
	linkFault("link cut", true, func(o *outpost) {
		o.relay.cut(brief)
		time.Sleep(brief)
	}),
	linkFault("link cut at the server's end only", true, func(o *outpost) {
		o.relay.freeze(pastSilence)
		o.relay.cut(pastSilence)
		time.Sleep(pastSilence)
	}),
	linkFault("link frozen past the silence limit", true, freezeLink(pastSilence)),
	linkFault("link frozen briefly", false, freezeLink(silence/4)),
	linkFault("kill -9 of jobd work", true, func(o *outpost) {
		o.each((*program).kill)
		o.start()
	}),
	linkFault("SIGSTOP of jobd work", true, func(o *outpost) {
		o.signal(syscall.SIGSTOP)
		time.Sleep(pastSilence)
		o.signal(syscall.SIGCONT)
	}),
}

func freezeLink(length time.Duration) func(*outpost) {
	return func(o *outpost) {
		o.relay.freeze(length)
		time.Sleep(length)
	}
}

// linkFault strikes an outpost that has just started a long job with a lock.
func linkFault(name string, endsLink bool, strike func(*outpost)) fault {
	return fault{name, func(w *world, _ *member, rng *rand.Rand, in *incident) {
		o := w.bait(rng)
		if in.missed, in.from = o == nil, time.Now(); in.missed {
			return
		}
		if endsLink {
			in.unlinked = o
		}
		strike(o)
	}}
}

// bait pushes such a job, and returns the outpost that starts it, or nil if none does in time.
func (w *world) bait(rng *rand.Rand) *outpost {
	path := filepath.Join(w.dir, fmt.Sprint("bait-", rng.Uint64()))
	bait := lockedJob{lock: w.remote.lock(busyLocks + rng.IntN(baitLocks)), order: ledger.Order{SleepMS: longestJob.Milliseconds(), Announce: path}}
	if w.remote.push(w, remoteQueues[rng.IntN(len(remoteQueues))], bait) == unknown {
		time.Sleep(lease) // Redis is away.
	}
	for start := time.Now(); time.Since(start) < 2*lease; time.Sleep(10 * time.Millisecond) {
		args, _ := os.ReadFile(path) // It is missing until the job starts.
		for _, s := range w.members {
			if strings.Contains(string(args), s.outpost.ledgers()) {
				return s.outpost
			}
		}
	}
	return nil
}
