package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"jobd/internal/job"
)

const (
	onStream  = "triggers: [{stream: s, queue: q}]"
	onChannel = "triggers: [{channel: c, queue: q}]"

	streamActive  = `jobd_trigger_active{kind="stream",queue="q",source="s"}`
	channelActive = `jobd_trigger_active{kind="channel",queue="q",source="c"}`
)

// payloads waits until q has n jobs, and returns their payloads, oldest first.
func (w *world) payloads(n int) (all []string) {
	w.t.Helper()
	for _, entry := range slices.Backward(w.waitList("queue:q", n)) {
		all = append(all, gjson.Get(entry, "payload").Raw)
	}
	return all
}

// addEntries adds the entries numbered from first up to end to s, and returns their payloads.
func (w *world) addEntries(first, end int) (want []string) {
	for n := first; n < end; n++ {
		w.do("XADD", "s", "*", "n", n)
		want = append(want, fmt.Sprintf(`{"n":"%d"}`, n))
	}
	return want
}

func (w *world) waitAcknowledged() {
	w.t.Helper()
	w.until("no entry to be pending", func() bool { return w.rdb.XPending(w.t.Context(), "s", "jobd:q").Val().Count == 0 })
}

func TestStreamKeepsItsOrderAsReadersChange(t *testing.T) {
	w := newWorld(t)
	want := w.addEntries(0, 300)
	a := w.serve(onStream)
	a.waitMetric(streamActive, 1)
	b := w.serve(onStream)
	want = append(want, w.addEntries(300, 600)...)
	a.kill()
	want = append(want, w.addEntries(600, 900)...)
	require.Equal(t, want, w.payloads(900))

	// The frozen reader's blocked call takes the next entry.
	w.serve(onStream)
	b.freeze()
	want = append(want, w.addEntries(900, 910)...)
	w.payloads(910)
	b.signal(syscall.SIGCONT)
	b.waitLog("lost the trigger's lock")
	w.waitAcknowledged()
	require.Equal(t, want, w.payloads(910))
}

func TestStreamSurvivesLostAndLateCalls(t *testing.T) {
	w := newWorld(t)
	proxy := w.proxy()
	in := w.serve(onStream)
	want := w.addEntries(0, 1)
	in.waitMetric(`jobd_trigger_messages_total{kind="stream",queue="q",source="s"}`, 1)
	isPush := func(args []string) bool {
		return strings.HasPrefix(args[0], "eval") && strings.Contains(args[len(args)-1], "stream:s")
	}
	isCommand := func(name string) func([]string) bool { return func(args []string) bool { return args[0] == name } }
	for _, match := range []func([]string) bool{isPush, isCommand("xack"), isCommand("xreadgroup")} {
		fired := proxy.DropReply(match)
		want = append(want, w.addEntries(len(want), len(want)+3)...)
		w.await("a lost reply", fired)
		require.Equal(t, want, w.payloads(len(want)))
		w.waitAcknowledged()
	}

	caught, release := proxy.Hold(isPush)
	want = append(want, w.addEntries(len(want), len(want)+1)...)
	w.await("a held push", caught)
	in.kill()
	w.serve(onStream)
	w.payloads(len(want))
	w.waitAcknowledged()
	release()
	want = append(want, w.addEntries(len(want), len(want)+1)...)
	require.Equal(t, want, w.payloads(len(want)))
}

func TestStreamTakesOverFromOtherConsumers(t *testing.T) {
	w := newWorld(t)
	w.do("XGROUP", "CREATE", "s", "jobd:q", "$", "MKSTREAM")
	want := w.addEntries(0, 5)
	w.do("XREADGROUP", "GROUP", "jobd:q", "jobd", "COUNT", 1, "STREAMS", "s", ">")
	w.do("XREADGROUP", "GROUP", "jobd:q", "gone", "COUNT", 3, "STREAMS", "s", ">")
	w.do("XTRIM", "s", "MAXLEN", 3)
	w.serve(onStream).waitLog("left the stream while pending")
	require.Equal(t, want[2:], w.payloads(3))
	w.waitAcknowledged()
	require.Len(t, w.rdb.XInfoConsumers(t.Context(), "s", "jobd:q").Val(), 1)
}

func TestStreamGroupIsMadeAgain(t *testing.T) {
	w := newWorld(t)
	w.serve(onStream)
	want := w.addEntries(0, 2)
	for _, loss := range [][]any{{"XGROUP", "DESTROY", "s", "jobd:q"}, {"DEL", "s"}} {
		w.payloads(len(want))
		w.waitAcknowledged()
		for _, marker := range w.keys("queue:q:sent:*") { // as time would
			w.do("DEL", marker)
		}
		w.do(loss...)
		want = append(want, w.addEntries(len(want), len(want)+2)...)
		require.Equal(t, want, w.payloads(len(want)))
	}
}

func TestStreamWaitsForAFullRedis(t *testing.T) {
	w := newWorld(t)
	w.do("XGROUP", "CREATE", "s", "jobd:q", "$", "MKSTREAM")
	want := w.addEntries(0, 5)
	w.do("CONFIG", "SET", "maxmemory", 1)
	w.launch(onStream).waitLog("OOM")
	w.do("CONFIG", "SET", "maxmemory", 0)
	require.Equal(t, want, w.payloads(5))
}

func TestSlowTriggerPayloads(t *testing.T) {
	w := newWorld(t)
	w.serve("lease: 30s", "triggers: [{stream: s, queue: q}, {channel: c, queue: q}]").waitMetric(channelActive, 1)
	huge := strings.Repeat("x", job.MaxSize)
	w.do("XADD", "s", "*", "b", "\xff")
	w.do("XADD", "s", "*", "b", huge)
	w.do("XADD", "s", "*", "z", 1, "a", `{"é":"\"}`, "", "")
	w.payloads(1)
	for _, message := range []string{"\xfe", "{ \"z\": 123456789012345678901234567890,\n\"a\": [\"\\ud800\"]}", `1,"delay":5`, "", "7", "7"} {
		w.do("PUBLISH", "c", message)
	}
	require.Equal(t, []string{
		`{"z":"1","a":"{\"é\":\"\\\"}","":""}`, `{"z":123456789012345678901234567890,"a":["\ud800"]}`, `"1,\"delay\":5"`, `""`, "7", "7",
	}, w.payloads(6))

	dead := w.waitList("queue:q:dead", 3)
	for i, want := range [][2]string{{"\xfe", "not UTF-8"}, {huge, "store the data elsewhere"}, {"*2\r\n$1\r\nb\r\n$1\r\n\xff\r\n", "not UTF-8"}} {
		entry := job.Describe([]byte(dead[i]))
		assert.Positive(t, strings.Count(string(entry.Raw), want[0]), "the bytes of entry %d", i)
		assert.Contains(t, entry.Job.LastError, want[1])
	}
}

func TestChannelHasOneSubscriber(t *testing.T) {
	w := newWorld(t)
	a := w.serve(onChannel)
	a.waitMetric(channelActive, 1)
	b := w.serve(onChannel)
	a.reload("queue: q}", "queue: q}, {stream: s, queue: q}", "reloaded")
	require.EqualValues(t, 1, w.do("PUBLISH", "c", 1).Val())
	w.payloads(1)

	a.freeze()
	b.waitMetric(channelActive, 1)
	require.EqualValues(t, 2, w.do("PUBLISH", "c", 2).Val())
	a.signal(syscall.SIGCONT)
	a.waitLog("lost the trigger's lock")
	w.payloads(2) // A message that is still on its way to a reader is lost when that stops.

	b.stop()
	a.waitMetric(channelActive, 1)
	w.do("PUBLISH", "c", 3)
	require.Equal(t, []string{"1", "2", "3"}, w.payloads(3))

	a.reload("{channel: c, queue: q}, ", "", "reloaded")
	w.until("the lock's release", func() bool { return len(w.keys("lock:jobd:trigger:q:channel:c")) == 0 })
}

func TestSlowChannelDropsWhatItCannotHold(t *testing.T) {
	w := newWorld(t, "--client-output-buffer-limit", "pubsub 0 0 0")
	in := w.serve(onChannel)
	in.waitMetric(channelActive, 1)
	w.do("SET", "queue:q", "in the way")
	const sent, labels = 40, `{kind="channel",queue="q",source="c"}`
	for range sent {
		w.do("PUBLISH", "c", strings.Repeat("x", 1<<20))
	}
	in.waitLog("dropped messages")
	w.do("DEL", "queue:q")
	w.until("every message to be counted", func() bool {
		return in.metric("jobd_trigger_messages_total"+labels)+in.metric("jobd_trigger_dropped_total"+labels) == sent
	})
	require.EqualValues(t, in.metric("jobd_trigger_messages_total"+labels), w.do("LLEN", "queue:q").Val())
}

func TestTriggersUseThePrefix(t *testing.T) {
	w, _ := clusterWorld(t, 0)
	w.settings = `prefix: "app:"`
	w.serve(queueQ(byURL), `triggers: [{channel: c, queue: q}, {stream: s, queue: q}, {stream: "queue:q:events", queue: audit}]`).waitMetric(channelActive, 1)
	w.do("PUBLISH", "app:c", 1)
	w.do("XADD", "app:s", "*", "n", 1)
	for _, entry := range w.waitList("app:queue:audit", 2) {
		assert.Equal(t, "succeeded", gjson.Get(entry, "payload.type").Str)
	}
}

// useTriggers has two instances that serve no queue hand a stream and a channel over.
func useTriggers(w *tour) {
	const config = `triggers: [{stream: orders, queue: q}, {channel: "events:orders", queue: q}]`
	const subscribed = `jobd_trigger_active{kind="channel",queue="q",source="events:orders"}`
	started := len(w.runs())
	w.do("XADD", "orders", "1-1", "n", 1)
	first := w.serve(config)
	first.waitMetric(subscribed, 1)
	w.waitRuns(started + 1)
	second := w.serve(config)
	first.stop()
	second.waitMetric(subscribed, 1)
	w.do("XADD", "orders", "1-2", "n", 2)
	w.waitRuns(started + 2)
	w.do("PUBLISH", "events:orders", "hello")
	w.want[w.waitRuns(started + 3)[started+2].Ref] = []int{1}
	w.want["orders@1-1"], w.want["orders@1-2"] = []int{1}, []int{1}
	second.stop()
}
