package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"jobd/internal/job"
	"jobd/internal/redistest"
)

// model drives owners, a scheduler and a reaper in a seeded order over a network
// that drops, repeats and delays calls, and a Redis that forgets its last moments.
type model struct {
	fixture
	rng    *rand.Rand
	direct *redis.Client // not subject to faults
	faulty bool
	perKey *PerKey // nil unless the queue is keyed
	late   [][]any

	owners   []*Owner
	running  map[*Owner][]*Claim
	pushed   map[string]bool
	snapshot func()
}

func (m *model) DialHook(next redis.DialHook) redis.DialHook { return next }
func (m *model) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (m *model) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if !m.faulty || !strings.HasPrefix(cmd.Name(), "eval") {
			return next(ctx, cmd)
		}
		switch m.rng.IntN(20) {
		case 0: // dropped
		case 1: // the reply is dropped
			_ = next(ctx, cmd)
		case 2: // delayed
			m.late = append(m.late, cmd.Args())
		case 3: // repeated
			m.direct.Do(ctx, cmd.Args()...)
			return next(ctx, cmd)
		case 4: // repeated much later
			m.late = append(m.late, cmd.Args())
			fallthrough
		default:
			return next(ctx, cmd)
		}
		return io.EOF
	}
}

func (m *model) produce() {
	ref := fmt.Sprintf("ref%dx", m.rng.Uint32())
	m.pushed[ref] = true
	entry := `{"queue":"work","key":"` + []string{"", "one", "two", "2"}[m.rng.IntN(4)] + `","jobd":{"ref":"` + ref + `"}}`
	if m.rng.IntN(3) == 0 {
		m.direct.ZAdd(m.Context(), m.store.shared.key, redis.Z{Score: 1, Member: entry})
	} else {
		m.direct.LPush(m.Context(), m.q.key, entry)
	}
}

func (m *model) exchange(i int) {
	o := m.owners[i]
	if o.Limit(0, m.perKey); m.perKey != nil && m.rng.IntN(2) == 0 {
		_, _ = m.q.Route(m.Context())
	}
	x, err := o.Exchange(m.Context(), Request{Want: m.rng.IntN(5)})
	if errors.Is(err, ErrFenced) {
		_, _ = m.q.Reap(m.Context(), o.name)
		m.owners[i] = m.q.Owner(fmt.Sprint("owner", m.rng.Uint32()))
	}
	m.running[o] = slices.Concat(m.running[o], x.Claimed, x.Found)
}

func (m *model) finish(o *Owner, to sendTo) {
	if len(m.running[o]) == 0 {
		return
	}
	i := m.rng.IntN(len(m.running[o]))
	c := m.running[o][i]
	m.running[o] = slices.Delete(m.running[o], i, i+1)
	j := m.read(c)
	s := send(j, to, time.Unix(1, 0))
	if to == ended && m.faulty && m.rng.IntN(2) == 0 {
		s.Outcome, s.Effects = job.Succeeded, []Effect{Forward{string(j.Encode())}} // the next stage carries the ref on
	} else if to == ended {
		j.Keep = time.Hour // so that success is a place in Redis too
		s.Job, s.Outcome = j, job.Succeeded
	}
	o.Settle(c, s)
}

// failOver goes back to the last snapshot, or takes one.
func (m *model) failOver() {
	if m.snapshot != nil {
		m.snapshot()
		m.snapshot = nil
		// A late push names no state, and belongs to the history that was lost.
		m.late = slices.DeleteFunc(m.late, func(a []any) bool { return a[1] == pushScript.Hash() || a[0] == "eval" })
		return
	}
	pushed, dumps := maps.Clone(m.pushed), map[string]string{}
	for _, key := range m.direct.Keys(m.Context(), "*").Val() {
		dumps[key] = m.direct.Dump(m.Context(), key).Val()
	}
	m.snapshot = func() {
		m.pushed = pushed
		m.direct.FlushAll(m.Context())
		for key, dump := range dumps {
			m.direct.Restore(m.Context(), key, 0, dump)
		}
	}
}

func (m *model) step() {
	ctx, i := m.Context(), m.rng.IntN(len(m.owners))
	switch n := m.rng.IntN(100); {
	case n < 15:
		m.produce()
	case n < 45:
		m.exchange(i)
	case n < 70:
		m.finish(m.owners[i], sendTo(m.rng.IntN(int(postponed)+1)))
	case n < 75:
		m.direct.LMove(ctx, m.q.key, m.q.companion("processing:"+m.owners[i].name), "RIGHT", "LEFT")
	case n < 79:
		_, _ = m.q.Timetable().Promote(ctx, 0)
	case n < 83:
		_, _ = m.store.Timetable().Promote(ctx, 0)
	case n < 87:
		_ = m.store.Outbox().Relay(ctx)
		_ = m.q.Outbox().Relay(ctx)
	case n < 89:
		_, _ = m.q.Reap(ctx, m.owners[i].name)
	case n < 91:
		_, _ = m.q.Act(ctx, Scope{State: StateDead}, Retry(0), func(Item) bool { return m.rng.IntN(2) == 0 }, nil)
	case n < 93:
		m.failOver()
	case len(m.late) > 0:
		k := m.rng.IntN(len(m.late))
		m.direct.Do(ctx, m.late[k]...)
		m.late = slices.Delete(m.late, k, k+1)
	}
}

var refPattern = regexp.MustCompile(`"ref":"(ref\d+x)"`)

// places lists where each ref is.
func (m *model) places() map[string][]string {
	const contents = `local out = {}
		for _, key in ipairs(redis.call('KEYS', '*')) do
			local read = ({list = {'LRANGE', key, 0, -1}, zset = {'ZRANGE', key, 0, -1}, string = {'MGET', key}})[redis.call('TYPE', key).ok]
			for _, value in ipairs(read and redis.call(unpack(read)) or {}) do out[#out + 1] = key; out[#out + 1] = value end
		end
		return out`
	all, err := m.direct.Eval(m.Context(), contents, nil).StringSlice()
	require.NoError(m, err)
	places := map[string][]string{}
	for pair := range slices.Chunk(all, 2) {
		if token, _, _ := bytes.Cut([]byte(pair[1]), []byte("\n")); strings.HasSuffix(pair[0], ":outbox") &&
			slices.Contains(all, m.q.companion("sent:"+string(token))) {
			continue // delivered, and only waiting to be removed
		}
		for _, match := range refPattern.FindAllStringSubmatch(pair[1], -1) {
			places[match[1]] = append(places[match[1]], pair[0])
		}
	}
	return places
}

// checkLanes compares the counts with what they count, and the slots with the limits and the lists.
func (m *model) checkLanes(step int) {
	const check = `local base, call = ARGV[1], redis.call
		local function each(kind) return ipairs(call('KEYS', '*:work:' .. kind .. ':*')) end
		local held, lanes, running, keys = 0, 0, {}, 0
		for _, lane in each('held') do
			held, lanes = held + call('LLEN', lane), lanes + 1
			if not call('ZSCORE', base .. 'turns', lane:sub(#base + 6)) then return lane .. ' has no turn' end
		end
		if lanes ~= call('ZCARD', base .. 'turns') then return 'a turn has no lane' end
		if held ~= tonumber(call('HGET', base .. 'state', 'held') or 0) then return 'held is not ' .. held end
		for _, slots in each('slots') do
			local list = table.concat(call('LRANGE', base .. 'processing:' .. slots:sub(#base + 7), 0, -1))
			for _, ticket in ipairs(call('HKEYS', slots)) do
				if not list:find('"' .. ticket .. '"', 1, true) then return 'a slot has no claim' end
				local name = call('HGET', slots, ticket)
				running[name] = (running[name] or 0) + 1
			end
		end
		for name, n in pairs(running) do
			keys = keys + 1
			if n ~= tonumber(call('HGET', base .. 'running', name)) then return name .. ' does not count ' .. n end
			if n > (name == 'one' and 1 or 2) then return name .. ' is over its limit' end
		end
		return keys == call('HLEN', base .. 'running') and '' or 'a count has no slots'`
	fault, err := m.direct.Eval(m.Context(), check, nil, m.q.companion("")).Text()
	require.NoError(m, err)
	require.Empty(m, fault, "step %d", step)
}

func TestEveryRefIsAlwaysInExactlyOnePlace(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t, "--appendonly", "no")
			m := &model{
				fixture: connect(t, server.URL), rng: rand.New(rand.NewPCG(seed, 0)), direct: server.Client,
				running: map[*Owner][]*Claim{}, pushed: map[string]bool{}, faulty: true,
			}
			if seed%2 == 1 {
				m.perKey = &PerKey{KeyRule: KeyRule{MaxRunning: 2}, Overrides: map[string]KeyRule{"one": {MaxRunning: 1}}}
			}
			m.store.client.AddHook(m)
			m.owners = []*Owner{m.q.Owner("a"), m.q.Owner("b"), m.q.Owner("c")}
			for step := range 600 {
				m.step()
				m.checkLanes(step)
				places := m.places()
				require.Len(t, places, len(m.pushed), "step %d", step)
				for ref := range m.pushed {
					if len(places[ref]) != 1 {
						t.Fatalf("step %d: %s is in %v", step, ref, places[ref])
					}
				}
			}
			m.drain()
		})
	}
}

// drain checks that nothing is stranded once the faults end.
func (m *model) drain() {
	m.faulty = false
	ctx := m.Context()
	lists, err := m.store.ProcessingLists(ctx)
	require.NoError(m, err)
	for _, name := range lists["work"] {
		if !slices.ContainsFunc(m.owners, func(o *Owner) bool { return o.name == name }) {
			_, err = m.q.Reap(ctx, name)
			require.NoError(m, err)
		}
	}
	for range 2 * len(m.pushed) {
		m.promote(m.q.Timetable(), 0)
		m.promote(m.store.Timetable(), 0)
		require.NoError(m, m.store.Outbox().Relay(ctx))
		require.NoError(m, m.q.Outbox().Relay(ctx))
		_, err = m.q.Act(ctx, Scope{State: StateDead}, Retry(0), anyItem, nil)
		require.NoError(m, err)
		for i, o := range m.owners {
			for len(m.running[o]) > 0 {
				m.finish(o, ended)
			}
			m.exchange(i)
		}
	}
	m.checkLanes(-1)
	for ref, places := range m.places() {
		require.Equal(m, []string{m.q.companion("result:" + ref)}, places)
	}
}
