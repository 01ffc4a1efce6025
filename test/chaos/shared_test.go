package chaos

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"jobd/test/chaos/ledger"
)

const (
	batchQueue, urlBatchQueue = "batched", "batched-url"
	batchSize                 = 8
	// The producer's jobs contend for busyLocks locks. The jobs that link faults aim at have others.
	busyLocks, baitLocks = 3, 8
)

// shared is the workload of a handler whose jobs share a fate: those on one link to a
// remote worker, or those in one call of a batch. A quarter have a lock.
type shared struct {
	// kind begins its rows of the report.
	kind   string
	names  []string
	remote bool
	// lockless is for a server, which works on when jobd can no longer keep a lock.
	lockless bool

	mu   sync.Mutex
	jobs []lockedJob // by job number
}

// lockedJob is a job that may have a lock.
type lockedJob struct {
	order         ledger.Order
	lock, payload string
	fate          fate
}

// sharedLockTTL leaves Redis as long to renew a remote job's lock as the link has to answer a ping.
// With lockTTL, a third of a second on a busy machine would stop the job.
const sharedLockTTL = lockTTL * 6 / 5

func newRemote() *shared { return &shared{kind: "Remote", names: remoteQueues, remote: true} }

func batchedWorkloads() []workload {
	return []workload{&shared{kind: "Command batch", names: []string{batchQueue}}, &shared{kind: "URL batch", names: []string{urlBatchQueue}, lockless: true}}
}

func (s *shared) lock(number int) string { return fmt.Sprint(s.names[0], "-", number) }

func (s *shared) queues() map[string]string {
	settings := map[string]string{}
	for _, name := range s.names {
		settings[name] = fmt.Sprintf("%s, lock_ttl: %s", quickRetries, sharedLockTTL)
	}
	return settings
}

func (s *shared) otherKeys() (keys []string) {
	for number := range busyLocks + baitLocks {
		keys = append(keys, "lock:"+s.lock(number))
	}
	return keys
}

func (s *shared) produce(w *world) {
	const burst = 2 * batchSize
	rng := rand.New(rand.NewPCG(w.seed, ledger.Hash([]byte(s.kind))))
	for ; w.calm.Err() == nil; w.pause(2 * brief / time.Duration(len(s.names))) {
		queue := s.names[rng.IntN(len(s.names))]
		if w.backlog("queue:"+queue) > 2*burst {
			continue
		}
		jobs := make([]lockedJob, burst)
		for i := range jobs {
			jobs[i].order = ledger.Order{
				SleepMS: w.sleepOrOutlast(rng, rng.Int64N(40), 300), FailFirst: rng.IntN(20) == 0, Silent: !s.remote && rng.IntN(2) == 0,
			}
			if rng.IntN(4) == 0 && !s.lockless {
				jobs[i].lock = s.lock(rng.IntN(busyLocks))
			}
		}
		s.push(w, queue, jobs...)
	}
}

// push numbers the jobs, and sends them once.
func (s *shared) push(w *world, queue string, jobs ...lockedJob) fate {
	s.mu.Lock()
	defer s.mu.Unlock()
	command := []any{"lpush", "queue:" + queue}
	for i := range jobs {
		j, fields := &jobs[i], ""
		j.order.N = int64(len(s.jobs) + i)
		payload, err := json.Marshal(j.order)
		require.NoError(w.t, err)
		if j.payload = string(payload); j.lock != "" {
			fields = fmt.Sprintf(`"lock":%q,`, j.lock)
		}
		command = append(command, `{`+fields+`"payload":`+j.payload+`}`)
	}
	fate := w.write("queue:"+queue, command...)
	for _, j := range jobs {
		j.fate = fate
		s.jobs = append(s.jobs, j)
	}
	return fate
}
