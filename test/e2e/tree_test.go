package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestARunningParentPagesResultsPastTheLimit(t *testing.T) {
	f := withFlows(newWorld(t))
	in := f.start()
	const children, size = 20, 900 << 10
	result := func(i int) string { return fmt.Sprintf(`[%d.10,"\ud800<%s"]`, i, strings.Repeat("x", size)) }
	var lines []string
	for i := range children {
		lines = append(lines, `{"queue":"large","payload":`+fmt.Sprint(i)+`}`)
	}
	f.write("large.sh", `printf '[%s.10,"\\ud800<' "$(cat)"; head -c `+fmt.Sprint(size)+` /dev/zero | tr '\0' x; printf '"]'`)
	f.serve("queues: {large: {command: [sh, large.sh]}}")
	defer f.block("parent")()
	f.push(`{"id":"parent","payload":1,"children":[` + strings.Join(lines, ",") + `]}`)
	line := f.run("parent", 1)
	require.False(t, line.Get("resumed.results").Exists())

	seen, pages := 0, 0
	for next := "0"; next != "null"; pages++ {
		status, page := in.callAPI(f.storedToken(), "GET /queues/q/jobs/"+line.Get("ref").Str+"/children?offset="+next, "")
		require.Equal(t, 200, status, page.Raw)
		for _, child := range page.Get("children").Array() {
			require.Equal(t, fmt.Sprintf(`[%d,"large","succeeded"]`, seen), child.Get("[index,queue,outcome]").Raw)
			require.True(t, result(seen) == child.Get("result").Raw, "the result of child %d differs", seen)
			seen++
		}
		next = page.Get("next_offset").Raw
	}
	assert.Equal(t, []int{children, 4}, []int{seen, pages})
	assert.Len(t, gjson.Parse(f.jobd("jobs", "children", "q", "parent", "--json")).Array(), children)
}

func TestADeadParentShowsWhichStageFailed(t *testing.T) {
	f := withFlows(newWorld(t))
	in := f.start()
	f.setBroken("stage", true)
	f.push(`{"id":"root","children":[{"payload":1},{"id":"middle","children":[{"id":"piped","payload":2,"then":{"id":"stage","queue":"other"}}]}]}`)
	f.dead("q", 2)

	status, page := in.callAPI(f.storedToken(), "GET /queues/q/jobs/middle/children", "")
	require.Equal(t, 200, status, page.Raw)
	assert.Equal(t, `["piped","q","dead","it is broken","other"]`, page.Get("children.0.[id,queue,outcome,error,stage.queue]").Raw)
	assert.Regexp(t, `(?s)Children: 1 succeeded, 1 failed\n +├─ middle on q: dead.*│  └─ stage \(a stage of child 0\) on other: dead, it is broken\n +└─ \S+ on q: succeeded`,
		f.jobd("jobs", "show", "q", "root"))
}

func TestDashboardDrawsATree(t *testing.T) {
	f := withFlows(newWorld(t))
	b := f.browser()
	in := f.start()
	f.setBroken("<i>bad", true)
	defer f.block("busy")()
	f.jobd("queue", "pause", "other")
	f.push(`{"id":"root","children":[{"id":"done","payload":1},{"id":"<i>bad"},{"id":"paused","queue":"other"},{"id":"middle","children":[{"id":"busy"}]}]}`)
	f.run("busy", 1)
	f.until("two children to end", func() bool { return strings.Contains(f.jobd("jobs", "show", "q", "root"), "2 of 4 children ended") })

	b.login("http://" + in.addr)
	b.open("http://" + in.addr + "/job?queue=q&id=root")
	b.see("Queue other: paused.")
	assert.Equal(t, "50", b.eval(`document.querySelector(".card > .meter progress").value`))
	assert.Equal(t, "<i>bad,middle,busy,paused,done", b.eval(`[...document.querySelectorAll(".node a")].map(a => a.innerText)`))
	b.press(".tree .tree a")
	b.see("Parent, on q")
	b.press(".facts a")
	b.wait(`document.querySelector("h1").innerText == "middle"`)
	assert.Empty(t, b.complaints())
}
