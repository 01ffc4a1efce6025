package sdk

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// workflowThroughKills kills jobd after one step and the worker after another.
func workflowThroughKills(c *trial) {
	c.push(`"type":"import_pdf","payload":{"pages":3}`)
	c.awaitMark("gate after-split")
	c.kill()
	c.start()
	c.write("after-split", "")

	worker, err := strconv.Atoi(c.awaitMark("gate after-index "))
	require.NoError(c.t, err)
	require.NoError(c.t, syscall.Kill(worker, syscall.SIGKILL))
	c.write("after-index", "")

	c.waitsFor("approved")
	c.signal("approved", `{"by":"ada"}`)
	c.succeeds(`{"text":"page 1, page 2, page 3","approval":{"by":"ada"}}`)
	assert.Equal(c.t, []string{"split", "index"}, slices.DeleteFunc(c.marks(), func(text string) bool { return strings.HasPrefix(text, "gate") }))
	assert.Equal(c.t, 3, strings.Count(c.read("marks"), " ocr\n"))
}

var durableCases = map[string]func(*trial){
	"the state has the shared format": func(c *trial) {
		c.script(`{"op":"step","name":"a","value":{"n":1}},{"op":"sleep","name":"b","for":"10ms"},{"op":"children","name":"c","scripts":[[]]},
			{"op":"wait","signal":"d","timeout":"10ms"},{"op":"wait","signal":"e"},{"op":"wait","signal":"go","name":"f"}`)
		c.signal("e", `5`)
		state := c.waitsFor("go").Get("saved_state")
		assert.JSONEq(c.t, `[1,{"kind":"step","value":{"n":1}},"sleep",{"kind":"children","value":[[]]},{"kind":"signal","timed_out":true},
			{"kind":"signal","value":5},{"name":"f","kind":"signal","signal":"go"}]`,
			state.Get(`[sdk,done.a,done.b.kind,done.c,done.d.{kind,timed_out},done.e.{kind,value},waiting]`).Raw)
		c.signal("go", `null`)
		c.succeeds(`[{"n":1},null,[[]],{"timed_out":true},{"value":5},{"value":null}]`)
		assert.Equal(c.t, []string{"a"}, c.marks())
	},
	"any text is a name": func(c *trial) {
		c.script(`{"op":"step","name":"__proto__","value":1},{"op":"step","name":"toString","value":2},{"op":"sleep","name":"é \"","for":"0s"}`)
		c.succeeds(`[1,2,null]`)
		assert.Equal(c.t, []string{"__proto__", "toString"}, c.marks())
	},
	"a retry skips steps and gets the same signal": func(c *trial) {
		c.script(`{"op":"wait","signal":"go"},{"op":"step","name":"a"},{"op":"fail","message":"once","attempt":1}`)
		c.signal("go", `7`)
		c.succeeds(`[{"value":7},null,null]`)
		assert.Equal(c.t, []string{"a"}, c.marks())
	},
	"one signal can be awaited under two names": func(c *trial) {
		c.script(`{"op":"wait","signal":"go","name":"first"},{"op":"wait","signal":"go","name":"second"}`)
		c.signal("go", `1`)
		c.await("jobs.0.saved_state.waiting.name", "second")
		c.signal("go", `2`)
		c.succeeds(`[{"value":1},{"value":2}]`)
	},
	"steps at once are all saved": func(c *trial) {
		c.script(`{"op":"steps","names":["a","b","c","d"]},{"op":"fail","message":"once","attempt":1}`)
		c.succeeds(`[["a","b","c","d"],null]`)
		assert.ElementsMatch(c.t, []string{"a", "b", "c", "d"}, c.marks())
	},
	"two waits at once fail": func(c *trial) {
		c.script(`{"op":"two_waits"}`)
		c.dies(1, "at once")
	},
	"a swallowed wait never succeeds": func(c *trial) {
		c.script(`{"op":"swallow"}`)
		until(c.t, "the job to wait or die", func() bool {
			return slices.Contains([]string{"suspended", "dead"}, c.show().Get("jobs.0.state").String())
		})
	},
	"a name used twice fails for good": func(c *trial) {
		c.script(`{"op":"step","name":"charge"},{"op":"step","name":"charge"}`)
		c.dies(1, "charge", "twice")
		assert.Equal(c.t, []string{"charge"}, c.marks())
	},
	"a state that is too large names its largest step": func(c *trial) {
		c.script(`{"op":"step","name":"download","size":900000},{"op":"step","name":"thumbnail","size":200000}`)
		c.dies(1, "download", "1 MiB")
	},
	"children keep their order": func(c *trial) {
		want := make([]int, 2500)
		for i := range want {
			want[i] = i
		}
		text, err := json.Marshal(want)
		require.NoError(c.t, err)
		c.script(`{"op":"fan","name":"many","count":2500},{"op":"fan","name":"none","count":0}`, `"priority":-1`)
		c.succeeds(fmt.Sprintf("[%s,[]]", text))
	},
	"a failed child fails its parent": func(c *trial) {
		c.script(`{"op":"children","name":"c","scripts":[[{"op":"fail","message":"blank","how":"permanent"}]]},{"op":"mark","text":"went on"}`)
		c.await("jobs.0.state", "dead")
		assert.Empty(c.t, c.marks())
	},
	"with continue the parent sees each outcome": func(c *trial) {
		c.script(`{"op":"children","name":"c","on_child_failure":"continue","scripts":[[{"op":"value","value":1}],[{"op":"fail","message":"blank","how":"permanent"}]]},
			{"op":"sleep","name":"replay","for":"0s"}`)
		children := c.result().Get("0")
		assert.JSONEq(c.t, `["succeeded",[1],"dead"]`, children.Get("[0.outcome,0.result,1.outcome]").Raw)
		assert.Contains(c.t, children.Get("1.error").String(), "blank")
	},
	"children can time out": func(c *trial) {
		c.script(`{"op":"children","name":"c","timeout":"100ms","scripts":[[{"op":"wait","signal":"never"}]]},{"op":"sleep","name":"replay","for":"0s"}`)
		c.succeeds(`[{"timed_out":true},null]`)
	},
	"large results stay out of the state": func(c *trial) {
		// The error that ends the job shows that the step after the children was saved.
		c.script(`{"op":"children","name":"c","scripts":[[{"op":"step","name":"a","size":600000}],[{"op":"step","name":"a","size":600000}]]},
			{"op":"step","name":"after"},{"op":"fail","message":"reached the end"}`)
		c.dies(2, "reached the end")
		assert.Equal(c.t, []string{"after"}, c.marks())
	},
}

// change suspends a job after a step and a wait, and resumes it under other code.
func change(c *trial, operations string) {
	c.deploy(`{"op":"step","name":"fetch","value":1},{"op":"wait","signal":"go","name":"approval"}`)
	c.pushDeployed()
	c.waitsFor("go")
	c.deploy(operations)
	c.signal("go", `2`)
}

var changedCodeCases = map[string]func(*trial){
	"new steps run and old ones are ignored": func(c *trial) {
		change(c, `{"op":"step","name":"new","value":3},{"op":"wait","signal":"go","name":"approval"}`)
		c.succeeds(`[3,{"value":2}]`)
	},
	"a name of another kind fails for good": func(c *trial) {
		change(c, `{"op":"sleep","name":"fetch","for":"1s"}`)
		c.dies(1, "fetch", "step", "sleep")
	},
	"a wait of another kind fails for good": func(c *trial) {
		change(c, `{"op":"step","name":"approval"}`)
		c.dies(1, "approval")
		assert.Equal(c.t, []string{"fetch"}, c.marks())
	},
	"a wait for another signal fails for good": func(c *trial) {
		change(c, `{"op":"wait","signal":"stop","name":"approval"}`)
		c.dies(1, "approval", "stop")
	},
	"a new wait does not take the signal": func(c *trial) {
		change(c, `{"op":"wait","signal":"go","name":"other"}`)
		c.dies(1, "approval")
	},
	"a missing wait fails until the code is fixed": func(c *trial) {
		change(c, `{"op":"step","name":"fetch"}`)
		c.dies(1, "approval")
		c.deploy(`{"op":"step","name":"fetch"},{"op":"wait","signal":"go","name":"approval"}`)
		c.act("dead/retry")
		c.succeeds(`[1,{"value":2}]`)
		assert.Equal(c.t, []string{"fetch"}, c.marks())
	},
}
