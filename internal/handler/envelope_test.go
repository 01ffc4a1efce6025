package handler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"jobd/internal/handler"
	"jobd/internal/handler/handlertest"
	"jobd/internal/job"
)

func TestJobLineSaysRepeat(t *testing.T) {
	t.Parallel()
	j := handlertest.Job("[1]")
	assert.Equal(t, `{"seq":7,"id":"ref1","ref":"ref1","queue":"q","type":"","key":"","attempt":1,"meta":{},"payload":[1]}`+"\n",
		string(handler.Envelope{Queue: "q", Job: j}.AppendLine(nil, 7)))
	j.ID, j.Type, j.Key, j.Meta, j.Started = `a"`, "t", "k", map[string]string{"b": "2", "a": "1"}, true
	assert.Equal(t, `{"seq":7,"id":"a\"","ref":"ref1","queue":"q","type":"t","key":"k","attempt":1,"repeat":true,"meta":{"a":"1","b":"2"},"payload":[1]}`+"\n",
		string(handler.Envelope{Queue: "q", Job: j}.AppendLine(nil, 7)))
}

func TestOnlyTheJobLineHasTheStateAndWhyTheJobResumed(t *testing.T) {
	t.Parallel()
	j := handlertest.Job("")
	j.State, j.Wait, j.Gathered = []byte(`{"a":1}`), &job.Wait{}, &job.Gathered{Resumed: []byte(`{"by":"children"}`), List: []byte("[2]")}
	e := handler.Envelope{Queue: "q", Job: j}
	assert.Equal(t, `{"seq":7,"id":"ref1","ref":"ref1","queue":"q","type":"","key":"","attempt":1,"meta":{},"state":{"a":1},"resumed":{"by":"children"},"payload":[2]}`+"\n",
		string(e.AppendLine(nil, 7)))
	assert.Equal(t, "[2]", string(e.Payload()))
	assert.NotContains(t, handler.Variables(), "JOBD_STATE")
}

func BenchmarkJobLine(b *testing.B) {
	for name, meta := range map[string]map[string]string{
		"plain": nil, "meta": {"tenant": "acme", "traceparent": "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"},
	} {
		b.Run(name, func(b *testing.B) {
			j := handlertest.Job(handlertest.Payload)
			j.Meta = meta
			var line []byte
			for b.Loop() {
				line = handler.Envelope{Queue: "thumbs", Job: j}.AppendLine(line[:0], 1234)
			}
		})
	}
}
