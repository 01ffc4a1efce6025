package sdk

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

var enqueueCases = map[string]func(*trial){
	"one job through Redis":     func(c *trial) { enqueueOne(c, "redis") },
	"one job through the API":   func(c *trial) { enqueueOne(c, "api") },
	"many jobs through Redis":   func(c *trial) { enqueueMany(c, "redis") },
	"many jobs through the API": func(c *trial) { enqueueMany(c, "api") },
	"a signal through Redis":    func(c *trial) { sendSignal(c, "redis") },
	"a signal through the API":  func(c *trial) { sendSignal(c, "api") },
	"fields reach the API": func(c *trial) {
		c.script(fmt.Sprintf(`{"op":"enqueue","via":"api","count":1,"key":%q,"priority":5,"delay":"1h"}`, c.id))
		c.succeeds(`[null]`)
		_, answer := c.call("GET", "/api/v1/queues/out/jobs?key="+c.id, "")
		assert.JSONEq(c.t, `["scheduled",5]`, gjson.Get(answer, "jobs.0.[state,priority]").Raw, answer)
	},
	"a refusal by the API is an error": func(c *trial) {
		c.script(`{"op":"enqueue","via":"api","count":1,"priority":1000}`, `"max_attempts":1`)
		c.dies(1, "priority")
	},
}

// enqueued lists the entries in the queue out that have the job's id as their key, the oldest first.
func (c *trial) enqueued() (entries []gjson.Result) {
	texts, err := c.redis.Client.LRange(c.t.Context(), prefix+"queue:out", 0, -1).Result()
	require.NoError(c.t, err)
	for _, text := range slices.Backward(texts) {
		if entry := gjson.Parse(text); entry.Get("key").String() == c.id {
			entries = append(entries, entry)
		}
	}
	return entries
}

func enqueueOne(c *trial, via string) {
	c.script(fmt.Sprintf(`{"op":"enqueue","via":%q,"count":1,"key":%q,"then":true}`, via, c.id), `"meta":{"traceparent":"`+traceparent+`"}`)
	c.succeeds(`[null]`)
	entries := c.enqueued()
	require.Len(c.t, entries, 1)
	assert.JSONEq(c.t, `["echo",0,"`+traceparent+`"]`, entries[0].Get("[type,payload,meta.traceparent]").Raw)
	// A single stage may be written with or without a list around it.
	assert.JSONEq(c.t, `["ocr","ocr",7]`, entries[0].Get("[then]|@flatten|0.[queue,type,payload]").Raw)
}

func enqueueMany(c *trial, via string) {
	const count = 2500
	c.script(fmt.Sprintf(`{"op":"enqueue","via":%q,"count":%d,"key":%q}`, via, count, c.id))
	c.succeeds(`[null]`)
	entries := c.enqueued()
	require.Len(c.t, entries, count)
	for i, entry := range entries {
		require.EqualValues(c.t, i, entry.Get("payload").Int())
	}
}

func sendSignal(c *trial, via string) {
	const name = "a/b c?"
	c.script(fmt.Sprintf(`{"op":"wait","signal":%q}`, name))
	c.waitsFor(name)
	c.another("sender").script(fmt.Sprintf(`{"op":"signal","via":%q,"id":%q,"signal":%q,"value":{"by":"ada"}}`, via, c.id, name))
	c.succeeds(`[{"value":{"by":"ada"}}]`)
}
