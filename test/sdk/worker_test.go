package sdk

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
)

var workerCases = map[string]func(*trial){
	"a payload comes back": func(c *trial) {
		const payload = `{"text":"é \u2028 😀 \"\n","list":[1,2.5,null,true,{}]}`
		c.push(`"type":"echo","payload":` + payload)
		c.succeeds(payload)
	},
	"a long line is read whole": func(c *trial) {
		text := strings.Repeat("é😀", 100_000)
		c.push(`"type":"echo","payload":"` + text + `"`)
		assert.True(c.t, c.result().String() == text)
	},
	"no type means the only function": func(c *trial) {
		c.queue = "ocr"
		c.push(`"payload":3`)
		c.succeeds(`"page 3"`)
	},
	"no type among several functions fails": func(c *trial) {
		c.push(`"payload":3`)
		c.dies(2, "echo", "script")
	},
	"an unknown type is retried and names the known": func(c *trial) {
		c.push(`"type":"constructor"`)
		c.dies(2, "constructor", "echo", "import_pdf", "script")
	},
	"the job is described": func(c *trial) {
		c.script(`{"op":"info"}`, `"key":"acme","meta":{"a":"b"}`)
		info := c.result().Get("0")
		assert.NotEmpty(c.t, info.Get("ref").String())
		assert.JSONEq(c.t, fmt.Sprintf(`[%q,"main","script","acme",1,"b"]`, c.id), info.Get("[id,queue,type,key,attempt,meta.a]").Raw)
	},
	"an error has its traceback": func(c *trial) {
		c.script(`{"op":"fail","message":"out of paper"}`)
		c.dies(2, "out of paper", "explode")
	},
	"a permanent failure is not retried": func(c *trial) {
		c.script(`{"op":"fail","message":"no such user","how":"permanent"}`)
		c.dies(1, "no such user")
	},
	"unavailable is retried": func(c *trial) {
		c.script(`{"op":"fail","message":"the database is down","how":"unavailable"}`)
		c.dies(2, "the database is down")
	},
	"retry after replaces the backoff": func(c *trial) {
		c.script(`{"op":"fail","message":"slow down","how":"retry_after"}`)
		job := c.await("jobs.0.state", "scheduled").Get("jobs.0")
		assert.Contains(c.t, job.Get("last_error").String(), "slow down")
		assert.WithinDuration(c.t, time.Now().Add(time.Hour), time.Unix(job.Get("due_at").Int(), 0), 10*time.Minute)
	},
	"a result that is not JSON fails": func(c *trial) {
		c.script(`{"op":"not_json"}`, `"max_attempts":1`)
		c.dies(1, "JSON")
	},
	"prints garble nothing": func(c *trial) {
		const text = `{"seq":1,"ok":false}`
		c.script(fmt.Sprintf(`{"op":"print","text":%q},{"op":"value","value":1}`, text))
		c.succeeds(`[null,1]`)
		if c.printsAreFiled {
			c.awaitLog(text)
		}
	},
	"reports arrive while the job runs": func(c *trial) {
		c.script(`{"op":"log","text":"hello"},{"op":"progress","share":0.25,"note":"a quarter"},{"op":"gate","name":"reported"}`)
		c.awaitLog("hello")
		assert.Equal(c.t, "a quarter", c.await("jobs.0.progress", "0.25").Get("jobs.0.note").String())
		c.write("reported", "")
		c.succeeds(`[null,null,null]`)
	},
	"a cancel stops one job and spares the worker": func(c *trial) {
		neighbour := c.another("neighbour")
		neighbour.script(`{"op":"gate","name":"cancelled"}`)
		neighbour.awaitMark("gate")
		c.script(`{"op":"until_cancelled"}`)
		c.awaitMark("started")
		c.act("cancel")
		c.await("kept.outcome", "cancelled")
		c.awaitMark("stopped")
		c.write("cancelled", "")
		neighbour.succeeds(`[null]`)
		assert.Len(c.t, neighbour.marks(), 1)
	},
	"a timeout cancels the run": func(c *trial) {
		c.script(`{"op":"until_cancelled"}`, `"timeout":"2s","max_attempts":1`)
		c.dies(1)
		assert.Equal(c.t, []string{"started", "stopped"}, c.marks())
	},
}
