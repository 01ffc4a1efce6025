package chaos

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
)

const (
	pastLease = lease * 3 / 2
	brief     = lease / 8
	sharedSet = "scheduled:jobs"
	laneCount = fleetSize + 2
)

// incident is a fault that happened. Unless the fault says otherwise, it explains no repeat.
type incident struct {
	name string
	span
	process string  // the instance that it hit, if any
	claims  *claims // if they were read

	// severed means that the process was kept from Redis past its lease, or for good.
	severed bool
	// stopped means a shutdown, which severs only if Redis was away meanwhile and the instance says that it gave up jobs.
	stopped bool
	// late means that the process may afterwards start jobs that it had claimed before.
	late bool
	// outage means that Redis was away.
	outage bool
	// rolledBack are the keys whose primary was replaced, and lost is when that took writes which its successor lacked.
	rolledBack []string
	lost       []span
	// moved is the key whose Cluster slot it migrated.
	moved string
	// unlinked is the outpost whose link it ended.
	unlinked *outpost
	// missed means that no call came for the fault to hit.
	missed bool
}

// fault strikes, and returns when it is over. Faults of Redis and of links get no member.
type fault struct {
	name   string
	strike func(w *world, s *member, rng *rand.Rand, in *incident)
}

var processFaults = []fault{
	{"kill -9", func(w *world, s *member, _ *rand.Rand, in *incident) {
		s.kill()
		in.to = time.Now()
		w.sever(in)
		s.start()
	}},
	{"SIGTERM", func(_ *world, s *member, _ *rand.Rand, in *incident) {
		s.stop()
		in.stopped, in.to = true, time.Now()
		s.start()
	}},
	{"SIGSTOP past the lease", func(w *world, s *member, _ *rand.Rand, in *incident) {
		s.signal(syscall.SIGSTOP)
		thaw := time.After(pastLease)
		w.sever(in)
		<-thaw
		in.late, in.to = true, time.Now()
		s.signal(syscall.SIGCONT)
	}},
}

var networkFaults = []fault{
	{"cut past the lease", partition((*redistest.Proxy).Cut, pastLease)},
	{"black hole past the lease", partition((*redistest.Proxy).Blackhole, pastLease)},
	{"brief cut", partition((*redistest.Proxy).Cut, brief)},
	{"brief black hole", partition((*redistest.Proxy).Blackhole, brief)},
	{"lost reply", func(_ *world, s *member, _ *rand.Rand, in *incident) {
		in.missed = !fires(s.proxy.DropReply(movesJobs))
	}},
	{"late call", func(_ *world, s *member, rng *rand.Rand, in *incident) {
		caught, release := s.proxy.HoldOrLose(movesJobs)
		in.missed = !fires(caught)
		time.Sleep(time.Duration(rng.IntN(300)) * time.Millisecond)
		release()
	}},
}

func partition(begin func(*redistest.Proxy), length time.Duration) func(*world, *member, *rand.Rand, *incident) {
	return func(w *world, s *member, _ *rand.Rand, in *incident) {
		begin(s.proxy)
		over := time.After(length)
		if length > lease {
			w.sever(in)
		}
		<-over
		in.to = time.Now()
		s.proxy.Restore()
	}
}

// movesJobs matches a script on a queue or on scheduled:jobs.
func movesJobs(args []string) bool {
	return len(args) > 3 && strings.HasPrefix(args[0], "eval") && (strings.HasPrefix(args[3], "queue:") || args[3] == sharedSet)
}

func fires(trap <-chan struct{}) bool {
	select {
	case <-trap:
		return true
	case <-time.After(2 * lease):
		return false
	}
}

var serverFaults = []fault{
	{"SCRIPT FLUSH", func(w *world, _ *member, _ *rand.Rand, _ *incident) { w.tellAll("script", "flush") }},
	{"maxmemory", func(w *world, _ *member, _ *rand.Rand, _ *incident) {
		w.tellAll("config", "set", "maxmemory", 1)
		time.Sleep(pastLease)
		w.tellAll("config", "set", "maxmemory", 0)
	}},
}

var restart = fault{"Redis kill and restart", func(w *world, _ *member, rng *rand.Rand, in *incident) {
	in.outage = true
	w.servers[0].Kill()
	time.Sleep(time.Duration(rng.Int64N(int64(pastLease))))
	w.servers[0].Restart()
}}

var migration = fault{"slot migration", func(w *world, _ *member, rng *rand.Rand, in *incident) {
	in.outage = true // scripts get TRYAGAIN
	in.moved = w.pickKey(rng)
	w.migrate(in.moved)
}}

func (w *world) keys() []string {
	keys := []string{sharedSet, "jobd:instances"}
	for _, name := range slices.Sorted(maps.Keys(w.queues)) {
		keys = append(keys, "queue:"+name)
	}
	return keys
}

func (w *world) pickKey(rng *rand.Rand) string { return w.keys()[rng.IntN(len(w.keys()))] }

func (w *world) tellAll(command ...any) {
	for _, s := range w.servers {
		require.NoError(w.t, s.Client.Do(context.Background(), command...).Err())
	}
}

// injectFaults runs a lane of faults for each member, one for Redis and one for the links, side by side.
func (w *world) injectFaults() {
	each := (w.faults + laneCount - 1) / laneCount
	deal := func(lane uint64, deck []fault, n int) (hand []fault) {
		for rng := rand.New(rand.NewPCG(w.seed, lane)); len(hand) < n; {
			for _, i := range rng.Perm(len(deck)) {
				hand = append(hand, deck[i])
			}
		}
		return hand[:n]
	}
	var lanes sync.WaitGroup
	hands := deal(0, slices.Concat(processFaults, networkFaults), each*fleetSize)
	for i, s := range w.members {
		lanes.Go(func() { w.lane(uint64(2+i), s, hands[i*each:][:each]) })
	}
	lanes.Go(func() { w.lane(2+fleetSize, nil, deal(1, slices.Concat(serverFaults, w.ownFaults), each)) })
	lanes.Go(func() { w.lane(3+fleetSize, nil, deal(4+fleetSize, linkFaults, each)) })
	lanes.Wait()
}

func (w *world) lane(number uint64, s *member, hand []fault) {
	rng := rand.New(rand.NewPCG(w.seed, number))
	for i, f := range hand {
		if time.Since(w.began) > w.spread*5/4+patience { // On a busy machine faults take longer. The next run makes up for the rest.
			return
		}
		due := w.began.Add(time.Duration(float64(w.spread) * (float64(i) + rng.Float64()/2) / float64(len(hand))))
		// The least pause keeps two brief faults from adding up to a lease.
		time.Sleep(max(time.Until(due), lease/4))
		var in *incident
		for try := 0; in == nil || in.missed; try++ {
			require.Less(w.t, try, 20, "no call came for a %s", f.name)
			in = &incident{name: f.name, span: span{from: time.Now()}}
			if s != nil {
				in.process = s.name
			}
			f.strike(w, s, rng, in)
		}
		if in.to.IsZero() {
			in.to = time.Now()
		}
		w.record(in)
	}
}

func (w *world) record(in *incident) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.incidents = append(w.incidents, in)
}
