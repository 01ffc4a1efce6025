package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"
)

// eachTopology runs a test on a single Redis, and on a Cluster, where the two queues are in different slots.
func eachTopology(t *testing.T, test func(t *testing.T, f *flows)) {
	t.Parallel()
	t.Run("standalone", func(t *testing.T) { test(t, withFlows(newWorld(t))) })
	t.Run("cluster", func(t *testing.T) {
		w, _ := clusterWorld(t, 0)
		test(t, withFlows(w))
	})
}

func TestAPlainJoinGetsItsChildrensResultsInOrder(t *testing.T) {
	eachTopology(t, func(t *testing.T, f *flows) {
		f.start()
		f.push(`{"id":"join","key":"k","priority":2,"meta":{"m":"1"},"children":[
			{"id":"slow","queue":"other","payload":` + awkward + `,"delay":0.2},
			{"id":"nested","children":[{"queue":"other","payload":1},{"payload":2}]},
			{"payload":3,"then":{"queue":"other","then":[{"id":"stage"},{"payload":4,"then":{"children":[{},{"payload":5}]}}]}},
			{"children":[]}]}`)
		assert.Equal(t, `[`+awkward+`,[1,2],[3,[4,5]],[]]`, f.run("join", 1).Get("payload").Raw)
		assert.Equal(t, `["children",4,0,{"outcome":"succeeded","result":[1,2]}]`, f.run("join", 1).Get("resumed.[by,succeeded,failed,results.1]").Raw)
		assert.Equal(t, `["k",{"m":"1"},"other"]`, f.run("stage", 1).Get("[key,meta,queue]").Raw)
		f.finished()
		assert.Len(t, f.ids(), 13)
	})
}

func TestDeclaredChildrenStartOnArrivalOrWhenTheirParentIsDue(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	f.jobd("queue", "pause", "q")
	f.push(`{"id":"ahead"}`, `{"id":"now","unique":"u","children":[{"id":"a","queue":"other"}]}`, `{"unique":"u","children":[{"id":"twin","queue":"other"}]}`,
		`{"id":"soon","delay":0.3,"children":[{"id":"b","queue":"other"}]}`, `{"delay":"1h","id":"far","children":[{"id":"c","queue":"other"}]}`)
	f.run("b", 1)
	f.jobd("jobs", "cancel", "--yes", "q", "far")
	f.jobd("queue", "resume", "q")
	f.finished()
	assert.ElementsMatch(t, []string{"a", "b", "ahead", "now", "soon"}, f.ids())
}

func TestEveryWayThatAChildCanEndCounts(t *testing.T) {
	eachTopology(t, func(t *testing.T, f *flows) {
		f.start()
		f.setBroken("dies", true)
		defer f.block("running")()
		f.push(`{"id":"p","payload":{"say":[{"wait":{"on_child_failure":"continue","children":[` +
			`{"payload":0},{"id":"dies","queue":"other"},{"expires_at":1000000000},{"unique":"u","delay":0.3},{"unique":"u"},` +
			`{"debounce":"d","delay":"1h"},{"debounce":"d"},{"id":"running","queue":"other"},` +
			`{"id":"asleep","queue":"other","payload":{"say":[{"wait":{"for":"1h"}}]}},{"queue":"unserved"}]}},{"ok":false,"error":"once"}]}}`)
		f.run("running", 1)
		f.waitSuspended("other", 1)
		f.jobd("jobs", "cancel", "--yes", "other", "running", "asleep")
		assert.Len(t, f.linesOf("p"), 1)
		f.jobd("queue", "purge", "unserved", "--yes")

		resumed := f.run("p", 2).Get("resumed")
		assert.Equal(t, `["succeeded","dead","expired","succeeded","duplicate","replaced","succeeded","cancelled","cancelled","cancelled"]`, resumed.Get("results.#.outcome").Raw)
		assert.Equal(t, `[3,7,"it is broken"]`, resumed.Get("[succeeded,failed,results.1.error]").Raw)
		assert.Equal(t, resumed.Raw, f.run("p", 3).Get("resumed").Raw)
		f.finished()
	})
}

func TestARetryFinishesAHalfFinishedTreeAndRerunsNothingThatSucceeded(t *testing.T) {
	const tree = `{"id":"top","children":[{"id":"fine","payload":1},
		{"id":"middle","queue":"other","children":[{"id":"first","payload":2,"then":{"id":"leaf","queue":"q"}},{"id":"sibling","payload":3}]}]}`
	for name, retry := range map[string]func(f *flows){
		"of the parent":    func(f *flows) { f.jobd("dead", "retry", "q", "top") },
		"of the child":     func(f *flows) { f.jobd("dead", "retry", "q", "leaf") },
		"of all of them":   func(f *flows) { f.jobd("dead", "retry", "other", "--all"); f.jobd("dead", "retry", "q", "--all") },
		"after a deletion": func(f *flows) { f.do("LTRIM", "queue:q:dead", 0, 0); f.jobd("dead", "retry", "q", "top") },
	} {
		t.Run(name, func(t *testing.T) {
			f := withFlows(newWorld(t))
			f.start()
			f.setBroken("leaf", true)
			f.push(tree)
			assert.Regexp(t, `^1 of 2 children did not succeed; the first is middle \(.*\) in queue other, which ended dead: .* leaf .*: it is broken$`, f.dead("q", 2).Get("last_error").Str)
			f.setBroken("leaf", false)
			retry(f)
			assert.Equal(t, `[1,[2,3]]`, f.run("top", 1).Get("payload").Raw)
			f.finished()
			assert.ElementsMatch(t, []string{"fine", "first", "sibling", "leaf", "leaf", "middle", "top"}, f.ids())
			assert.Empty(t, f.keys("*:dead"))
		})
	}
}

// choreIsDone reports whether q has no chore, or only the later check on one.
func (f *flows) choreIsDone() bool {
	chores := f.rdb.ZRangeWithScores(f.t.Context(), "queue:q:chores", 0, 0).Val()
	return len(chores) == 0 || chores[0].Score > 0 && time.Until(time.UnixMilli(int64(chores[0].Score))) < 15*time.Second
}

// undoRevival puts the only waiting job of a paused queue back as it was when dead, as a failover can.
func (f *flows) undoRevival(queue string, dead gjson.Result) {
	f.waitList("queue:"+queue, 1)
	f.until("the chore's end", f.choreIsDone)
	f.do("DEL", "queue:"+queue)
	f.do("LPUSH", "queue:"+queue+":dead", dead.Raw)
	f.jobd("queue", "resume", queue)
}

func TestARevivalThatRedisHasLostIsMadeAgain(t *testing.T) {
	t.Parallel()
	for revived, retried := range map[string]string{"q": "other", "other": "q"} {
		t.Run("in queue "+revived, func(t *testing.T) {
			f := withFlows(newWorld(t))
			f.start()
			f.setBroken("child", true)
			f.push(`{"id":"top","children":[{"id":"child","queue":"other","payload":1}]}`)
			f.dead("q", 1)
			dead := f.dead(revived, 1)
			f.setBroken("child", false)
			f.jobd("queue", "pause", revived)
			f.jobd("dead", "retry", retried, "--all")
			if revived == "other" {
				f.waitSuspended("q", 1)
			}
			f.undoRevival(revived, dead)
			assert.Equal(t, `[1]`, f.run("top", 1).Get("payload").Raw)
			f.finished()
		})
	}
}

// The parent's claim can be lost with its revival, though the new primary has let it run.
func TestALostRevivalIsMadeAgainThoughTheParentHasRun(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	f.setBroken("child", true)
	f.push(`{"id":"top","children":[{"id":"child","queue":"other","payload":1}]}`)
	dead := f.dead("q", 1)
	f.setBroken("child", false)
	f.jobd("queue", "pause", "q")
	f.jobd("dead", "retry", "other", "--all")
	f.waitList("queue:q", 1)
	f.until("the chore's end", f.choreIsDone)
	const letRun = `local state = {cmsgpack.unpack(redis.call('HGET', KEYS[1], 'state'))}
		return redis.call('HSET', KEYS[1], 'state', cmsgpack.pack('ended', unpack(state, 2)))`
	f.do("EVAL", letRun, 1, f.keys("queue:q:family:*")[0])
	f.undoRevival("q", dead)
	assert.Equal(t, `[1]`, f.run("top", 1).Get("payload").Raw)
	f.finished()
}

func TestAParentThatFailsByItselfAfterItsRevivalStaysDead(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	f.setBroken("child", true)
	f.setBroken("top", true)
	f.push(`{"id":"top","children":[{"id":"child","queue":"other","payload":1}]}`)
	f.dead("q", 1)
	f.setBroken("child", false)
	f.jobd("dead", "retry", "other", "--all")
	f.run("top", 1)
	f.until("the revival to be checked", func() bool { return len(f.keys("*:chores")) == 0 })
	f.dead("q", 1)
	assert.Equal(t, []string{"child", "child", "top"}, f.ids())
}

func TestAChildThatFailsAgainAfterItsParentsRetryStaysDead(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	f.setBroken("child", true)
	f.push(`{"id":"top","children":[{"id":"child","queue":"other"}]}`)
	f.dead("q", 1)
	f.jobd("dead", "retry", "q", "top")
	f.run("child", 2)
	f.dead("q", 1)
	f.until("the retry to be checked", func() bool { return len(f.keys("*:chores")) == 0 })
	assert.Equal(t, []string{"child", "child"}, f.ids())
	assert.Len(t, f.list("queue:q:dead"), 1)
}

func TestCancellingAJobCancelsItsDescendants(t *testing.T) {
	eachTopology(t, func(t *testing.T, f *flows) {
		f.start()
		defer f.block("running")()
		f.push(`{"id":"top","children":[{"delay":"1h"},{"queue":"other","children":[{"id":"running","queue":"q","then":{"id":"never"}},
			{"id":"asleep","payload":{"say":[{"wait":{"signal":"s"}}]}},` + strings.Repeat(`{"queue":"unserved"},`, 1500) + `{"delay":"1h"}]}]}`)
		f.run("running", 1)
		f.waitSuspended("other", 2)
		f.waitList("queue:unserved", 1500)
		f.jobd("jobs", "cancel", "--yes", "q", "top")
		f.finished()
		assert.Empty(t, f.list("queue:unserved"))
		assert.ElementsMatch(t, []string{"running", "asleep"}, f.ids())
	})
}

func TestAWaitThatRunsOutOfTimeCancelsItsChildren(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	f.push(`{"id":"p","payload":{"say":[{"wait":{"for":0.3,"children":[{"queue":"other","delay":"1h"}]}},[{"spawn":[{"payload":1}]},{"wait":{"children":[{"payload":2}]}}]]}}`)
	assert.Equal(t, `{"by":"time"}`, f.run("p", 2).Get("resumed").Raw)
	assert.Equal(t, `[1,2]`, f.run("p", 3).Get("resumed.results.#.result").Raw)
	f.finished()
}

func TestChildrenRunWithinTheTurnOfAParentThatHoldsTheirOrderedKey(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start("per_key: {ordered: true}")
	f.push(`{"id":"before","key":"k"}`, `{"id":"p","key":"k","children":[{"id":"a","children":[{"id":"a1"},{"id":"a2"}]},{"id":"b"}]}`, `{"id":"after","key":"k"}`)
	f.finished()
	assert.Equal(t, []string{"before", "a1", "a2", "a", "b", "p", "after"}, f.ids())
}

func TestResultsPastTheLimitAreLeftOut(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	large := `{"payload":"` + strings.Repeat("x", 1<<20-2) + `"`
	f.push(`{"id":"fits","children":[`+large+`}]}`, `{"id":"over","children":[`+large+`,"then":[`+strings.Repeat(`{},`, 8)+`{}]},`+large+`,"then":[`+strings.Repeat(`{},`, 8)+`{}]}]}`,
		`{"id":"cut","children":[{"payload":"`+strings.Repeat("x", 1<<20)+`"}]}`)
	assert.Len(t, f.run("fits", 1).Get("payload.0").Str, 1<<20-2)
	assert.Equal(t, `[null,{"by":"children","succeeded":2,"failed":0}]`, f.run("over", 1).Get("[payload,resumed]").Raw)
	assert.Contains(t, f.dead("q", 2).Get("last_error").Str, "its parent needs it whole")
	f.jobd("dead", "purge", "q", "--all", "--yes")
	f.finished()
}

func TestNothingIsLeftOfAParentThatWasDeletedByHand(t *testing.T) {
	f := withFlows(newWorld(t))
	f.settings = "reap_interval: 100ms"
	f.start()
	f.setBroken("dies", true)
	f.push(`{"id":"asleep","children":[{"delay":"1h"}]}`, `{"children":[{"id":"dies","queue":"other"}]}`, `{"id":"w","payload":{"say":[{"wait":{"signal":"s","for":"1h"}}]}}`)
	f.dead("q", 1)
	f.run("w", 1)
	f.waitSuspended("q", 2)
	f.do("DEL", "queue:q:suspended", "queue:q:dead")
	f.finished()
}

func TestTheReaperLeavesTheFamiliesOfWaitingAndDeadParents(t *testing.T) {
	f := withFlows(newWorld(t))
	f.settings = "reap_interval: 100ms"
	f.start()
	f.setBroken("dies", true)
	f.push(`{"id":"dead","children":[{"id":"dies","queue":"other","payload":1}]}`, `{"id":"waiting","children":[{"id":"w","payload":{"say":[{"wait":{"signal":"s"}}]}}]}`)
	family := f.dead("q", 1).Get("workflow.family").Str
	for sightings := map[float64]bool{}; len(sightings) < 3; {
		f.until("another search", func() bool { return !sightings[f.rdb.ZScore(t.Context(), "queue:q:families", family).Val()] })
		sightings[f.rdb.ZScore(t.Context(), "queue:q:families", family).Val()] = true
	}
	f.setBroken("dies", false)
	f.jobd("dead", "retry", "q", "dead")
	f.push(`{"signal":"s","id":"w"}`)
	assert.Equal(t, "[1]", f.run("dead", 1).Get("payload").Raw)
	f.run("waiting", 1)
	f.finished()
}

func TestAChildThatWasDeletedByHandCountsAsCancelledInTheEnd(t *testing.T) {
	f := withFlows(newWorld(t))
	f.settings = "reap_interval: 100ms"
	f.start()
	f.push(`{"id":"p","on_child_failure":"continue","children":[{"payload":1},{"queue":"unserved"}]}`)
	f.waitList("queue:unserved", 1)
	f.do("DEL", "queue:unserved")
	assert.Equal(t, `[{"outcome":"succeeded","result":1},{"outcome":"cancelled"}]`, f.run("p", 1).Get("resumed.results").Raw)
	f.finished()
}

func TestACancelReachesTheRetriedChildrenOfDeadDescendants(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	f.setBroken("leaf", true)
	f.push(`{"id":"top","children":[{"delay":"1h"},{"id":"middle","then":{"id":"never"},"children":[{"id":"leaf","queue":"other"}]}]}`)
	f.dead("q", 1)
	f.jobd("queue", "pause", "other")
	f.jobd("dead", "retry", "other", "leaf")
	f.jobd("jobs", "cancel", "--yes", "q", "top")
	f.finished()
	assert.Equal(t, []string{"leaf"}, f.ids())
}

func TestAParentWithATimeLimitWaitsOnForTheStageOfARetriedChild(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	f.setBroken("child", true)
	release, finish := f.block("child"), f.block("stage")
	f.push(`{"id":"p","payload":{"say":[{"wait":{"for":"7d","children":[{"id":"child","queue":"other","payload":1,"then":{"id":"stage"}}]}}]}}`)
	f.run("child", 1)
	f.jobd("queue", "pause", "q")
	release()
	f.waitSuspended("q", 0)
	f.setBroken("child", false)
	f.jobd("dead", "retry", "other", "child")
	f.run("stage", 1)
	f.jobd("queue", "resume", "q")
	f.waitSuspended("q", 1)
	finish()
	assert.Equal(t, `["children",1]`, f.run("p", 2).Get("resumed.[by,results.0.result]").Raw)
	f.finished()
}

func TestRetryingTwoLargeTreesAtOnceLeavesNoDeadCopies(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start("concurrency: 32")
	f.setBroken("c", true)
	tree := `{"id":"p","children":[` + strings.Repeat(`{"id":"c","queue":"other"},`, 400) + `{}]}`
	f.push(tree)
	f.do("LPUSH", "queue:other", tree)
	f.dead("q", 1)
	f.dead("other", 801)
	f.setBroken("c", false)
	f.do("LMOVE", "queue:q:dead", "queue:q", "LEFT", "LEFT")
	f.jobd("dead", "retry", "other", "p")
	f.run("p", 2)
	f.finished()
	assert.Empty(t, f.keys("*:dead"))
	assert.Len(t, f.linesOf("c"), 1600)
}

func TestChildrenWhoseFamilyRedisHasLostDoNotWaitForEver(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	orphan := func(n int, members string) string {
		return fmt.Sprintf(`{"queue":"q",%s,"workflow":{"parent":"other/p/lost/%d/1"},"jobd":{"ref":"lost-%[2]d"}}`, members, n)
	}
	f.push(orphan(0, `"id":"done","then":{"id":"never"}`))
	f.run("done", 1)
	f.finished()
	f.push(orphan(1, `"id":"waits","payload":{"say":[{"wait":{"signal":"s"}}]}`), orphan(2, `"children":[{"delay":"1h"}]`))
	f.run("waits", 1)
	f.finished()
	assert.Equal(t, []string{"done", "waits"}, f.ids())
}

func TestAParentThatWasDeliveredTwiceLeavesNoSecondFamily(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	f.jobd("queue", "pause", "other")
	const parent = `{"id":"p","children":[{"id":"child","queue":"other"}],"jobd":{"ref":"twice"}}`
	f.push(parent)
	f.waitList("queue:other", 1)
	f.push(parent, `{"id":"behind"}`)
	f.run("behind", 1)
	f.jobd("queue", "resume", "other")
	f.run("p", 1)
	f.finished()
	assert.ElementsMatch(t, []string{"behind", "child", "p"}, f.ids())
}

func TestTheStagesOfAChildThatIsRetriedAfterItsParentStillRun(t *testing.T) {
	f := withFlows(newWorld(t))
	f.start()
	f.setBroken("child", true)
	f.push(`{"id":"p","on_child_failure":"continue","children":[{"id":"child","then":{"id":"next","then":{"id":"last"}}}]}`)
	f.run("p", 1)
	f.finished()
	f.setBroken("child", false)
	f.jobd("dead", "retry", "q", "child")
	f.run("last", 1)
	f.finished()
}

// useWorkflows has a tree die and be retried, a child of it wait for a signal, and another tree be cancelled.
func useWorkflows(w *tour) {
	w.in.reload(byURL, byURL+", envelope: true", "reloaded")
	dead, before := w.companion("queue:q", "dead"), len(w.runs())
	corpses := len(w.list(dead))
	w.push(`{"id":"{tree}","children":[{"id":"{leaf}","payload":{"say":{"wait":{"signal":"{go}"},"state":1}},"then":{"id":"{stage}","expires_in":"1ms","delay":"20ms"}}]}`,
		`{"id":"{felled}","children":[{"delay":"1h"}]}`, `{"id":"{sleeper}","payload":{"say":{"wait":{"for":"10ms","hold":"queue"}}}}`)
	w.waitRuns(before + 3)
	w.jobd("jobs", "cancel", "--yes", "q", "{felled}")
	w.push(`{"signal":"{go}","id":"{leaf}"}`)
	w.waitList(dead, corpses+1)
	first := w.list(dead)[0]
	w.jobd("dead", "retry", "q", "{tree}")
	w.until("the tree to die again", func() bool { return len(w.list(dead)) == corpses+1 && w.list(dead)[0] != first })
	w.jobd("dead", "purge", "--yes", "q", "{tree}")
	w.want["{leaf}"], w.want["{sleeper}"] = []int{1, 1}, []int{1, 1}
	w.in.reload(byURL+", envelope: true", byURL, "reloaded")
}

func TestAPlainJoinGoesDeadRatherThanRunWithoutItsResults(t *testing.T) {
	w := newWorld(t)
	w.handle(func(r *run) error {
		r.Result = `{"wait":{"for":"1h"}}` + strings.Repeat(" x", 500_000*strings.Count(r.ID, "large"))
		return nil
	})
	in := w.serve(queueQ(byURL))
	w.push(`{"id":"join","children":[` + strings.Repeat(`{"id":"large"},`, 17) + `{}]}`)
	assert.Contains(t, w.waitList("queue:q:dead", 1)[0], "cannot be its payload")
	assert.Contains(t, in.log(), "set envelope: true")
	w.jobd("jobs", "edit", "q", "join", "--payload", "{}")
	w.jobd("dead", "retry", "q", "join")
	assert.Equal(t, "join", w.waitRuns(19)[18].ID)
}
