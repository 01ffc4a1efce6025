package worker

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"jobd/internal/admin"
	"jobd/internal/fleet"
	"jobd/internal/handler"
	"jobd/internal/job"
	"jobd/internal/limit"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
	"jobd/internal/queue/queuetest"
	"jobd/internal/redistest"
	"jobd/internal/store"
)

var modelQueues = []string{"a", "b"}

// model takes real loops through random trees of jobs, one call at a time and in a seeded order. The network
// drops, repeats and delays calls, instances crash, and an operator cancels, purges and retries.
type model struct {
	*testing.T
	rng *rand.Rand
	// Only calls through db meet the network's faults.
	db, direct *store.Store
	network    *queuetest.Network
	perKey     *limit.PerKey
	instances  []*modelInstance

	modelTrees
}

// modelInstance is one loop. It is also that loop's handler, which runs nothing until the model says so.
type modelInstance struct {
	*loop
	model    *model
	listener handler.Listener
	tasks    []*handler.Task
}

func (*modelInstance) Room() int                           { return math.MaxInt }
func (*modelInstance) Close()                              {}
func (*modelInstance) Started(time.Duration)               {}
func (*modelInstance) Recorded(*queue.Report)              {}
func (*modelInstance) Stop(*handler.Task, handler.Urgency) {}

func (in *modelInstance) Start(tasks []*handler.Task) {
	for _, task := range tasks {
		in.model.checkStart(task.Job)
	}
	in.tasks = append(in.tasks, tasks...)
}

func (m *model) newInstance(name string) *modelInstance {
	keeper := fleet.NewKeeper(m.direct, func() fleet.About { return fleet.About{LeaseSeconds: 3600} }, zap.NewNop())
	var keeping sync.WaitGroup
	keeping.Go(func() { _ = keeper.Run(m.Context()) })
	m.Cleanup(keeping.Wait)

	in, policy := &modelInstance{model: m}, *testPolicy()
	policy.GetsLines = true
	policy.Queue, policy.PerKey, policy.History, policy.Backoff = name, m.perKey, 1e6, job.Backoff{Base: time.Millisecond, Max: time.Millisecond}
	pool, err := NewPool(policy.Concurrency, func(l handler.Listener) (handler.Handler, error) {
		in.listener = l
		return in, nil
	})
	w := New(Options{
		Pool:   pool,
		Shared: NewShared(m.db), Store: m.db, Queue: queue.Serve(m.db, name), Policy: policy, Observer: in, Log: zap.NewNop(),
		Scheduled: func(time.Duration) {}, Agenda: func(time.Duration) {}, Forward: func() {}, Abort: context.Background(), Quit: m.Context(),
	})
	require.NoError(m, err)
	in.loop = newLoop(w, keeper.Await(m.Context()))
	m.Cleanup(in.gates.close)
	return in
}

// call does what one turn of the loop may.
func (in *modelInstance) call(want int) {
	in.collect()
	in.storeReports()
	if in.model.rng.IntN(2) == 0 {
		in.read()
	}
	in.exchange(want)
}

// answer lets one of the instance's jobs report and finish. With crashing, it only reports.
func (in *modelInstance) answer(crashing bool) {
	if len(in.tasks) == 0 {
		return
	}
	i := in.model.rng.IntN(len(in.tasks))
	task := in.tasks[i]
	in.tasks = slices.Delete(in.tasks, i, i+1)
	if task.Result = in.model.run(task, func() { in.call(0) }); !crashing {
		in.listener.Finished(task)
	}
}

func (m *model) crash(i int) {
	in := m.instances[i]
	in.answer(true)
	_, err := queue.New(m.direct, in.Policy.Queue).Reap(m.Context(), in.lease.Name)
	require.NoError(m, err)
	m.instances[i] = m.newInstance(in.Policy.Queue)
}

// doChores first has every job leave its handler, since a chore would wait for those that it cancels.
func (m *model) doChores(q *queue.Queue) {
	for _, in := range m.instances {
		for len(in.tasks) > 0 || in.owner.Claims() > 0 || in.owner.Busy() {
			in.answer(false)
			in.call(0)
		}
	}
	// A chore whose reply was lost would stay hidden for longer than the test takes.
	chores, err := m.direct.Client().ZRange(m.Context(), q.Companion("chores"), 0, -1).Result()
	require.NoError(m, err)
	for _, family := range chores {
		m.direct.Client().Do(m.Context(), "ZADD", q.Companion("chores"), "XX", 1, family)
	}
	m.expected(admin.DoChores(m.Context(), q))
}

// expected fails the test if a script has failed.
func (m *model) expected(err error) {
	if err != nil {
		require.NotContains(m, err.Error(), "ERR")
	}
}

// move makes the calls of a queue's scheduler.
func (m *model) move(q *queue.Queue) {
	_, err := q.ScheduledSet().Promote(m.Context(), 0)
	m.expected(err)
	_, _, err = q.Resume(m.Context())
	m.expected(err)
	_, err = q.Outbox().Pass(m.Context())
	m.expected(err)
}

// operate applies an action to about one job in so many. It meets no faults, so the model knows which.
func (m *model) operate(name string, state inspect.State, action inspect.Action, oneIn int, done func(*job.Job)) {
	choose := func(item inspect.Item) bool {
		return m.nodes[item.Describe().Job.ID] != nil && item.Describe().Job.Signal == "" && m.rng.IntN(oneIn) == 0
	}
	_, err := inspect.Act(m.Context(), queue.New(m.direct, name), inspect.Scope{State: state}, action, choose, func(item inspect.Item) { done(item.Describe().Job) })
	require.NoError(m, err)
}

func (m *model) step() {
	i := m.rng.IntN(len(m.instances))
	in := m.instances[i]
	switch n := m.rng.IntN(200); {
	case n < 8:
		m.plant()
	case n < 60:
		in.call(m.rng.IntN(8))
	case n < 135:
		in.answer(false)
	case n < 170:
		m.move(in.Queue)
	case n < 174:
		m.signal()
	case n < 176:
		m.crash(i)
	case n < 179:
		m.doChores(in.Queue)
	case n < 182:
		m.operate(in.Policy.Queue, inspect.StateDead, inspect.Retry(0), 2, func(*job.Job) {})
	case n < 186:
		states := append(slices.Clone(admin.Pending), inspect.StateDead)
		m.operate(in.Policy.Queue, states[m.rng.IntN(len(states))], []inspect.Action{inspect.Cancel(), inspect.Purge()}[m.rng.IntN(2)], 5, m.removed)
	default:
		m.network.DeliverLate(m.Context())
	}
}

// drain goes on without faults until only dead jobs are left.
func (m *model) drain() {
	m.network.Faulty = false
	for deadline := time.Now().Add(time.Minute); len(m.keysLeft(true)) > 0; {
		require.True(m, time.Now().Before(deadline), "stranded: %q", m.keysLeft(true))
		m.network.DeliverLate(m.Context())
		m.signal()
		for _, in := range m.instances {
			in.call(16)
			m.move(in.Queue)
			m.doChores(in.Queue)
		}
	}
}

func TestEveryParentResumesOnceAndNeverEarly(t *testing.T) {
	t.Parallel()
	redistest.Deployments(t, func(t *testing.T, url string) {
		for seed := range uint64(2) {
			seed += uint64(len(t.Name())) << 8 // Each kind of deployment gets other trees.
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				f := queuetest.Connect(t, url)
				m := &model{T: t, rng: rand.New(rand.NewPCG(seed, 0)), db: f.Store, direct: queuetest.Open(t, url, f.Store.Prefix()), modelTrees: newModelTrees()}
				m.network = &queuetest.Network{Rand: m.rng, Direct: m.direct.Client(), Faulty: true}
				m.db.Client().AddHook(m.network)
				if seed%2 == 1 {
					m.perKey = &limit.PerKey{KeyRule: limit.KeyRule{Ordered: true}}
				}
				for _, name := range slices.Concat(modelQueues, modelQueues) {
					m.instances = append(m.instances, m.newInstance(name))
				}
				m.holdUniqueValue()
				for range 900 {
					m.step()
				}
				m.drain()
				m.checkEnd()
			})
		}
	})
}
