// Package chaos runs real instances on real servers under seeded faults, and
// checks the handlers' ledger against the promises in docs/reliability.md.
// docs/contributing/chaos.md describes the method.
//
// To cover a feature, write a workload in a file of its own and list it in workloads.
package chaos

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	// Go's test cache cannot see what build compiles. This makes a change to jobd rerun the test.
	_ "jobd/internal/cli"
	"jobd/internal/store/redisconn"
)

var (
	seedFlag     = flag.Uint64("seed", 1, "chooses the faults and their pauses; 0 picks a seed")
	seedsFlag    = flag.Int("seeds", 1, "how many seeds, counting up from -seed, each topology is run with")
	jobsFlag     = flag.Int("jobs", 20000, "the least number of jobs, over all runs")
	faultsFlag   = flag.Int("faults", 20, "the number of faults, over all runs")
	spreadFlag   = flag.Duration("spread", 8*time.Second, "the time over which each run spreads its jobs and faults")
	topologyFlag = flag.String("topology", "standalone", "any of standalone,sentinel,cluster")
	selftestFlag = flag.Bool("selftest", false, "check that the harness catches a jobd that is broken on purpose")
	logsFlag     = flag.String("logs", "", "a folder in which to keep logs and ledgers")
)

// workload is some queues, what is pushed to them, and what must hold afterwards.
type workload interface {
	// queues gives each queue's settings, beyond the handler and its concurrency, as YAML pairs.
	queues() map[string]string
	// otherKeys are the keys outside its queues' slots that a failover could roll back.
	otherKeys() []string
	// produce pushes jobs until the faults are over and it has pushed enough.
	produce(w *world)
	// check judges the runs of its queues once the fleet has drained and stopped.
	check(w *world, r *report)
}

func workloads(remote *shared) []workload {
	return slices.Concat(limitedWorkloads(), enqueuedWorkloads(), debouncedWorkloads(), batchedWorkloads(), []workload{newDelivery(), &staged{}, &streamed{}, &flows{}, &holding{}, remote})
}

// plan is one run on one topology.
type plan struct {
	topology     string
	bin          string // the folder with jobd and worker
	seed         uint64
	jobs, faults int
	spread       time.Duration
}

func chooseSeed() uint64 {
	seed := *seedFlag
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e9)
	}
	fmt.Println("seed", seed)
	return seed
}

// TestChaos makes one run at a time, since a run can keep two cores busy.
func TestChaos(t *testing.T) {
	seed, names, bin := chooseSeed(), strings.Split(*topologyFlag, ","), build(t, nil)
	runs := len(names) * *seedsFlag
	jobs, faults := 0, 0 // so far
	var totals []*report
	for _, name := range names {
		totals = append(totals, newReport(name))
	}
	for i := range runs {
		total := totals[i%len(names)]
		share := func(all, done int) int { return max(1, (all-done+runs-i-1)/(runs-i)) }
		p := plan{total.name, bin, seed + uint64(i/len(names)), share(*jobsFlag, jobs), share(*faultsFlag, faults), *spreadFlag}
		t.Run(fmt.Sprint(p.topology, "-", p.seed), func(t *testing.T) {
			r := play(t, p)
			total.add(r)
			jobs, faults = jobs+r.counts[rowJobs], faults+r.counts[rowFaults]
			fmt.Printf("%s with seed %d: %d jobs and %d faults in %d s\n", p.topology, p.seed, r.counts[rowJobs], r.counts[rowFaults], r.counts[rowSeconds])
			if len(r.examples) > 0 {
				// The test's own log would come only at the end of a long run.
				fmt.Printf("\nBroken promises:\n%s\n\nThe faults:%s\n\n", strings.Join(r.examples, "\n"), r.timeline)
				t.Errorf("promises were broken; to try again, use -topology %s -seed %d -seeds 1 -jobs %d -faults %d -spread %s", p.topology, p.seed, p.jobs, p.faults, p.spread)
			}
		})
	}
	printReports(totals)
}

// sabotage is a change to a source file, and the row of the report that has to show it.
type sabotage struct{ name, script, good, bad, row string }

var sabotages = []sabotage{
	{"reap drops entries", "queue/lua/reap.lua", "call('RPUSH', queue, lost)", "", rowLost},
	{"reap misplaces entries", "queue/lua/reap.lua", "call('RPUSH', queue, lost)", "call('RPUSH', key('dead'), lost)", rowStranded},
	{"keep adds records twice", "queue/lua/lib/keeping.lua", "    add_records(list)", "    add_records(list) add_records(list)", rowRecords},
	// This one repeats a single job, and only after a call has failed.
	{"sync copies an entry", "queue/lua/sync.lua", "set_owner_state(args.number, claims)",
		"set_owner_state(args.number, claims) if claims > 0 then call('RPUSH', queue, call('LINDEX', list, -1)) end", rowUnexplained},
	{"a trigger doubles entries", "trigger/lua/trigger.lua", "check_enqueue(items)",
		"if items[1] then call('LPUSH', queue, (string.gsub(items[1].entry, '\"ref\":\"', '%0x'))) end", rowRef},
	// This one doubles only the enqueues that meet a lost reply or a late call.
	{"an enqueue forgets its marker", "queue/lua/push.lua", "if sent then", "if sent and args.forced then", rowDoubled},
	{"exchange ignores max_running", "queue/lua/lib/limits.lua", "min(claims.want, free_in_fleet(own_claims))", "claims.want", rowExceeded},
	{"a lock is not stored", "limit/lock/lua/lock.lua", "call('SET', name, token, 'PX', ttl)", "", rowExceeded},
	{"a rate is ignored", "limit/ratelimit/lua/take.lua", "args.limit", "100 * args.limit", rowExceeded},
	{"a lane takes jobs at its front", "queue/lua/lib/fill_lanes.lua", "'LPUSH', list", "'RPUSH', list", rowOrder},
	{"unique markers are kept", "queue/lua/lib/unique.lua", "is_about(unique_texts[r.value], r.ref)", "false", rowLeaked},
	{"next stages are dropped", "queue/lua/lib/post.lua", "call('RPUSH', key('outbox'), long(stages.batch))", "", rowLost},
	{"a push during a run is dropped", "queue/lua/admit.lua", "return 'debouncing'", "return 'replaced'", rowLastPush},
	{"a push during a run does not wait", "queue/lua/admit.lua", "return 'debouncing'", "", rowNameOverlap},
	{"a replaced job is retried", "queue/lua/lib/debounce.lua", "job.name, job.ref) == 1", "job.name, job.ref) == 2", rowOlderPayload},
	{"a replaced job is not announced", "queue/lua/arrive.lua", "met[#met + 1] = -i", "", rowWrongEnd},
	{"debounce markers are kept", "queue/lua/lib/debounce.lua", "gone[#gone + 1] = marker", "", rowLeaked},
	{"a retry does not hold its key", "queue/lua/lib/holders.lua", "redis.pcall('GET', key('holder:' .. name))", "false", rowStrictOrder},
	{"priority reorders an ordered key", "queue/lua/lib/lanes.lua", "priority ~= 0 and not rule_for(name).ordered", "priority ~= 0", rowStrictOrder},
	{"reap puts a job behind its key's others", "queue/lua/reap.lua", "'RPUSH', lane_list(lane)", "'LPUSH', lane_list(lane)", rowStrictOrder},
	{"priorities are not listed", "queue/lua/lib/lanes.lua", "priority ~= 0 and call('ZADD'", "priority > 0 and call('ZADD'", rowStranded},
	{"workflows: an end is counted twice", "queue/lua/lib/ends.lua", "family.open - #fields / 2", "max(0, family.open - #fields)", rowResumedEarly},
	{"workflows: a failure is not counted", "queue/lua/lib/ends.lua", "family.open - (was_open", "family.open - (was_open and byte(record) ~= 33", rowUnfinished},
	{"workflows: an early signal is dropped", "queue/lua/lib/signals.lua", "then keep_early(digest, value)", "then", rowUnfinished},
	{"workflows: an early signal is not used up", "queue/lua/lib/signals.lua", "if value then call('LTRIM'", "if false then call('LTRIM'", rowWrongResume},
	{"workflows: a sleep is cut short", "queue/lua/lib/workflow.lua", "now_ms() + wait", "now_ms() + wait - 500", rowResumedEarly},
	{"workflows: a checkpoint is not stored", "queue/lua/lib/checkpoint.lua", "call('LSET', list, claim.index, long(claim.entry))", "", rowOlderState},
	{"workflows: children start when spawned", "queue/lua/lib/workflow.lua", "add_members(family, batch.count, long(batch.body))",
		"add_members(family, batch.count, long(batch.body)) call('RPUSH', key('outbox:new'), long(batch.body))", rowUnasked},
	{"workflows: a family's record is kept", "queue/lua/lib/family.lua", "load_family(id).hash, family_parts(id)", "load_family(id).hash, (family_parts(id))", rowLeaked},
	{"workflows: a hold on a queue is not stored", "queue/lua/lib/hold.lua", "elseif not hold.key and", "elseif false and", rowHoldIgnored},
	{"remote: a lock is not renewed", "limit/lock/keeper.go", "return l.Left() - l.ttl*2/3", "return l.Left()", rowUnexplained},
	{"remote: a silent link stops no job", "work/bridge.go", "grant.Stamp+grant.Silence", "grant.Stamp+time.Hour", rowLockOverlap},
}

func (c sabotage) read(t *testing.T) (path, source string) {
	path, err := filepath.Abs("../../internal/" + c.script)
	require.NoError(t, err)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return path, string(text)
}

// plan is short and heavy, unless the sabotage shows only when a push or a crash meets a
// running job. That takes a longer run, with a fleet that keeps up.
func (c sabotage) plan(bin string) plan {
	if slices.Contains([]string{rowLastPush, rowNameOverlap, rowOlderPayload, rowStrictOrder, rowOlderState}, c.row) {
		return plan{"standalone", bin, *seedFlag, *jobsFlag / 10, 2 * *faultsFlag, 5 * *spreadFlag}
	}
	if strings.HasPrefix(c.name, "remote") { // With this many faults, links get two of each kind.
		return plan{"standalone", bin, *seedFlag, *jobsFlag / 10, 2 * laneCount * len(linkFaults), 6 * *spreadFlag}
	}
	if strings.HasPrefix(c.name, "workflows") { // The producer of trees pauses for a fleet that is behind.
		return plan{"standalone", bin, *seedFlag, *jobsFlag / 10, *faultsFlag / 2, 2 * *spreadFlag}
	}
	return plan{"standalone", bin, *seedFlag, 2 * *jobsFlag, *faultsFlag, *spreadFlag}
}

// TestSabotagesMatchTheScripts takes no time, so `make test` shows when a change has outdated a sabotage.
func TestSabotagesMatchTheScripts(t *testing.T) {
	for _, c := range sabotages {
		_, source := c.read(t)
		assert.Equal(t, 1, strings.Count(source, c.good), "%q in %s", c.good, c.script)
	}
}

func TestHarnessCatchesBrokenTransitions(t *testing.T) {
	if !*selftestFlag {
		t.Skip("run `make chaos-selftest`")
	}
	for _, c := range sabotages {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			path, source := c.read(t)
			require.Equal(t, 1, strings.Count(source, c.good), "%q in %s", c.good, c.script)
			broken := filepath.Join(t.TempDir(), filepath.Base(path))
			require.NoError(t, os.WriteFile(broken, []byte(strings.Replace(source, c.good, c.bad, 1)), 0o600))

			r := play(t, c.plan(build(t, map[string]string{path: broken})))
			fmt.Printf("%s: %s: %d\n", c.name, c.row, r.counts[c.row])
			assert.Positive(t, r.counts[c.row])
			assert.NotEmpty(t, r.examples)
		})
	}
}

// build compiles jobd and the worker, with some source files replaced by others.
func build(t *testing.T, replace map[string]string) (dir string) {
	dir = t.TempDir()
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	require.NoError(t, err)
	path := filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(path, overlay, 0o600))
	out, err := exec.Command("go", "build", "-buildvcs=false", "-overlay", path, "-o", dir, "../../cmd/jobd", "./worker").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return dir
}

func init() { redisconn.SetLogger(zap.NewNop()) }
