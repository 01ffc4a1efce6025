package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAPIWaitLastsThroughASleepASignalAndChildren(t *testing.T) {
	f := withFlows(newWorld(t))
	in := f.start()
	const value = `{"z":123456789012345678901234567890,"a":"\ud800<"}`
	token, answer := f.storedToken(), make(chan string, 1)
	go func() {
		_, record := in.callAPI(token, "POST /queues/q/jobs?wait=40s", `{"id":"a/b","payload":{"say":[
			{"wait":{"for":"10ms"}},{"wait":{"signal":"go on"}},{"wait":{"children":[{"queue":"other","payload":1}]}},{"ok":true,"result":"done"}]}}`)
		answer <- record.Get("result").Str
	}()
	f.until("the wait for the signal", func() bool {
		_, page := in.callAPI(token, "GET /queues/q/jobs?state=suspended", "")
		return page.Get("jobs.0.wait.signal").Str == "go on"
	})
	in.waitMetric(`jobd_queue_jobs{queue="q",state="suspended"}`, 1)

	status, receipt := in.callAPI(token, "POST /queues/q/jobs/a%2Fb/signals/go%20on", value)
	require.Equal(t, 201, status, receipt.Raw)
	assert.Equal(t, value, f.run("a/b", 3).Get("resumed.value").Raw)
	assert.Equal(t, "done", <-answer)
}

func TestDashboardSendsASignal(t *testing.T) {
	f := withFlows(newWorld(t))
	b := f.browser()
	in := f.start()
	f.push(`{"id":"order","payload":{"say":[{"wait":{"signal":"<b>approved"},"state":{"step":2}}]}}`)
	f.waitSuspended("q", 1)

	b.login("http://" + in.addr)
	b.press(".queues a[href*=name\\=q][href$=suspended]")
	b.see(`waits for the signal "<b>approved"`)
	b.press("#jobs .name a")
	b.see("Saved state")
	b.eval(`document.querySelector(".signal textarea").focus()`)
	b.do(chromedp.KeyEvent(`{"by":1.10}`))
	b.press(".signal button")
	b.see("The signal is sent.")
	assert.Equal(t, `["<b>approved",{"by":1.10}]`, f.run("order", 2).Get("resumed.[signal,value]").Raw)
	assert.Empty(t, b.complaints())
}
