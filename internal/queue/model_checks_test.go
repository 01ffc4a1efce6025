package queue_test

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

var idPattern = regexp.MustCompile(`"id":"(job\d+x)"`)

// places lists where each job is.
func (m *model) places() map[string][]string {
	const contents = `local out = {}
		for _, key in ipairs(redis.call('KEYS', '*')) do
			local read = ({list = {'LRANGE', key, 0, -1}, zset = {'ZRANGE', key, 0, -1}, string = {'MGET', key}})[redis.call('TYPE', key).ok]
			if key:find(':debounced:') then read = nil end -- That is a copy.
			for _, value in ipairs(read and redis.call(unpack(read)) or {}) do out[#out + 1] = key; out[#out + 1] = value end
		end
		-- A job that an enqueue or a read has dropped is left only in its event.
		for _, event in ipairs(redis.call('XRANGE', ARGV[1], '-', '+')) do
			local kind, data, source = event[2][2], event[2][4], event[2][8]
			if source == ARGV[2] and (kind == 'duplicate' or kind == 'replaced') then out[#out + 1] = 'dropped'; out[#out + 1] = data end
		end
		return out`
	all, err := m.direct.Eval(m.Context(), contents, nil, m.Q.Companion("events"), m.Store.Source()).StringSlice()
	require.NoError(m, err)
	places := map[string][]string{}
	for pair := range slices.Chunk(all, 2) {
		if token, _, _ := bytes.Cut([]byte(pair[1]), []byte("\n")); strings.HasSuffix(pair[0], ":outbox") &&
			slices.Contains(all, m.Q.Companion("sent:"+string(token))) {
			continue // delivered, and only waiting to be removed
		}
		for _, match := range idPattern.FindAllStringSubmatch(pair[1], -1) {
			places[match[1]] = append(places[match[1]], pair[0])
		}
	}
	return places
}

// checkLanes compares the counts with what they count, and the slots with the limits and the lists.
func (m *model) checkLanes(step int) {
	const check = `local base, call = ARGV[1], redis.call
		local function each(kind) return ipairs(call('KEYS', '*:work:' .. kind .. ':*')) end
		local held, lanes, running, keys, turns = 0, 0, {}, 0, {}
		local sets = call('ZRANGE', base .. 'priorities', 0, -1)
		if #sets ~= #call('KEYS', '*:work:turns:*') then return 'the priorities are not those that have turns' end
		for i = 0, #sets do
			for _, lane in ipairs(call('ZRANGE', base .. (i == 0 and 'turns' or 'turns:' .. sets[i]), 0, -1)) do
				if turns[lane] then return lane .. ' has two turns' end
				turns[lane], lanes = true, lanes - 1
			end
		end
		for _, lane in each('held') do
			held, lanes = held + call('LLEN', lane), lanes + 1
			if not turns[lane:sub(#base + 6)] then return lane .. ' has no turn' end
			local name, last = lane:match(':held:\255(.*)'), math.huge
			if name and not call('ZSCORE', base .. 'waits', name) then return name .. ' cannot be woken' end
			for _, entry in ipairs(name and call('LRANGE', lane, 0, -1) or {}) do
				local place = tonumber(entry:match('"place":(%d+)'))
				if place >= last then return name .. ' is out of order' end
				last = place
			end
		end
		if lanes ~= 0 then return 'a turn has no lane' end
		if held ~= tonumber(call('HGET', base .. 'state', 'held') or 0) then return 'held is not ' .. held end
		for _, slots in each('slots') do
			local list = table.concat(call('LRANGE', base .. 'processing:' .. slots:sub(#base + 7), 0, -1))
			for _, ticket in ipairs(call('HKEYS', slots)) do
				if not list:find('"' .. ticket .. '"', 1, true) then return 'a slot has no claim' end
				local name = call('HGET', slots, ticket):gsub('^\254.-:', '')
				running[name] = (running[name] or 0) + 1
			end
		end
		for name, n in pairs(running) do
			keys = keys + 1
			if n ~= tonumber(call('HGET', base .. 'running', name)) then return name .. ' does not count ' .. n end
			if n > ((name == 'one' or name == 'ordered') and 1 or 2) then return name .. ' is over its limit' end
		end
		return keys == call('HLEN', base .. 'running') and '' or 'a count has no slots'`
	fault, err := m.direct.Eval(m.Context(), check, nil, m.Q.Companion("")).Text()
	require.NoError(m, err)
	require.Empty(m, fault, "step %d", step)
}

func (m *model) checkPlaces(step int) {
	places := m.places()
	for id, keys := range places {
		if len(keys) > 1 || !m.stored[id] && !m.inDoubt[id] {
			m.Fatalf("step %d: %s is in %q", step, id, keys)
		}
		m.stored[id] = true
	}
	for id := range m.stored {
		if places[id] == nil {
			m.Fatalf("step %d: %s is lost", step, id)
		}
	}
}

// unfinished lists where the jobs are that have no result yet.
func (m *model) unfinished() map[string][]string {
	places := m.places()
	maps.DeleteFunc(places, func(id string, keys []string) bool {
		return slices.Equal(keys, []string{m.Q.Companion("result:" + id)}) || slices.Equal(keys, []string{"dropped"})
	})
	return places
}

// checkNothingIsHeld is for when every job has ended.
func (m *model) checkNothingIsHeld() {
	ctx := m.Context()
	for _, pattern := range []string{"*:unique:*", "*:debounce:*", "*:debounced:*", "*:replaced:*", "*:holder:*", "*:priorities", "*:arrivals"} {
		require.Empty(m, m.direct.Keys(ctx, pattern).Val())
	}
	require.Empty(m, m.Members("waits"))
	for _, key := range m.direct.Keys(ctx, "*:work:cache:*").Val() {
		for _, o := range m.owners {
			require.NotContains(m, m.direct.Get(ctx, key).Val(), ">"+o.Name()+" ", "%s is still being computed", key)
		}
	}
}
