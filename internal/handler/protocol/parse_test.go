package protocol

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
)

func parse(text string) (messages []Message) {
	_ = ReadLines(strings.NewReader(text), MaxLine, func(line Line) { messages = Parse(messages, line) }, func() {})
	return messages
}

func TestReplies(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]handler.Result{
		`{"seq":7,"ok":true,"result":{"seq":1}}` + "\r\n":          {Status: handler.Succeeded, Output: []byte(`{"seq":1}`)},
		"\uFEFF" + `{ "result": [], "ok": true, "seq": 7.0 }`:      {Status: handler.Succeeded, Output: []byte(`[]`)},
		`{"seq":"7","ok":false,"error":{"code":1}}`:                {Status: handler.Failed, Error: `{"code":1}`},
		`{"seq":7,"ok":false,"error":"no","permanent":true}`:       {Status: handler.Rejected, Error: "no"},
		`{"seq":7,"ok":false,"error":"no","retry_after":"1m"}`:     {Status: handler.Failed, Error: "no", RetryAfter: time.Minute},
		`{"seq":7,"ok":false,"error":"no","retry_after":1.5}`:      {Status: handler.Failed, Error: "no", RetryAfter: 1500 * time.Millisecond},
		`{"seq":7,"ok":false,"error":"\u00e9","retry_after":null}`: {Status: handler.Failed, Error: "é"},

		`{"seq":7,"ok":false,"error":"no","unavailable":true,"retry_after":5}`:  {Status: handler.Unavailable, Error: "no", RetryAfter: 5 * time.Second},
		`{"seq":7,"ok":false,"error":"no","unavailable":true,"permanent":true}`: {Status: handler.Rejected, Error: "no"},
		`{"seq":7,"ok":true,"result":1,"unavailable":true}`:                     {Status: handler.Succeeded, Output: []byte(`1`)},
	} {
		assert.Equal(t, []Message{{Seq: 7, Answer: want}}, parse(line), line)
	}
}

func TestGarbledReplyFailsItsJob(t *testing.T) {
	t.Parallel()
	for _, line := range []string{
		`working...{"seq":7,"ok":true}`, `{'a': 1}{"seq":7,"ok":true}`, `{"log":1}{"seq":7,"ok":true}`, `{"seq":7,"ok":true}done`,
		`{"result":NaN,"seq":7,"ok":true}`, `{"result":-Infinity,"seq":7,"ok":true}`, `{"seq":7,"ok":true,"result":"cut`,
		`{"seq":7,"result":None,"ok":True}`, `{"seq":7,"ok":"yes"}`, `{"seq":7,"result":1}`, `{"seq":7,"ok":false,"retry_after":"soon"}`,
		`{"seq":7,"ok":true,"result":` + strings.Repeat("[", 500_000),
		`50%{"result":"` + strings.Repeat("x", 2<<20) + `","seq":7,"ok":true}`,
		strings.Repeat(".", 2<<20) + `{"seq":7,"ok":true}`,
	} {
		name := line[:min(len(line), 60)]
		if got := parse(line); assert.Len(t, got, 1, name) {
			assert.Equal(t, uint64(7), got[0].Seq, name)
			assert.Equal(t, handler.Failed, got[0].Answer.Status, name)
		}
	}
	assert.Len(t, parse(`{"seq":1,"ok":true}{"seq":2,"ok":true}`), 2)
}

func TestOtherLinesSettleNothing(t *testing.T) {
	t.Parallel()
	echo := `{"seq":7,"attempt":1,"payload":{"seq":8,"ok":true}}`
	for _, line := range []string{"hello", "{", `{"`, "[1]", `{"error":"x"}`, `{"seq":7,"msg":"starting"}`, echo, "got " + echo, strings.Repeat(`{"`, 1<<20)} {
		assert.Empty(t, parse(line), line[:min(len(line), 60)])
	}
}

func TestOverlongReplyStillSettles(t *testing.T) {
	t.Parallel()
	for _, size := range []int{handler.MaxResult, 3 << 20, MaxLine - 20, MaxLine + 1<<20} {
		long := `"` + strings.Repeat("x", size) + `end"`
		for _, line := range []string{
			`{"seq":7,"ok":true,"result":` + long + `}`,
			`{"ok": true, "result": ` + long + `, "seq": 7}`,
			`{"result":{"a":` + long + `,"seq":9},"error":null,"seq":7,"ok":true}`,
		} {
			got := parse(line + "\n" + `{"seq":8,"ok":true}`)
			require.Len(t, got, 2)
			assert.Equal(t, uint64(7), got[0].Seq)
			assert.True(t, got[0].Answer.Cut, "%d %s", size, line[:30])
			assert.Equal(t, handler.MaxResult, len(got[0].Answer.Output))
		}
		got := parse(`{"error":` + long + `,"ok":false,"permanent":true,"seq":7}`)
		require.Len(t, got, 1)
		assert.Equal(t, handler.Rejected, got[0].Answer.Status)
		assert.True(t, strings.HasSuffix(got[0].Answer.Error, "xend"))
	}
}

func TestAGarbledLineMakesABoundedNumberOfMessages(t *testing.T) {
	assert.Len(t, parse(strings.Repeat(`{"ok":0}`, 5*maxGarbled)+"\n"), maxGarbled)
}

// A space at the line's start takes it past the shortcut for plain successes.
func TestTheShortcutForAPlainSuccessAgreesWithTheParser(t *testing.T) {
	t.Parallel()
	for _, seq := range []string{"7", " 70", "0", "07", "", "-7", "7.0", "999999999999999999", "18446744073709551617"} {
		for _, rest := range []string{`,"ok":true}`, `, "ok": true}`, `,"ok":true}x`, `,"ok":true,"result":1}`, `,"ok":false}`} {
			line := `{"seq":` + seq + rest
			quick, whole := Parse(nil, Line{Head: []byte(line)}), Parse(nil, Line{Head: []byte(" " + line)})
			for i := range min(len(quick), len(whole)) {
				assert.Equal(t, string(whole[i].Answer.Output), string(quick[i].Answer.Output), line)
				quick[i].Answer.Output, whole[i].Answer.Output = nil, nil
			}
			assert.Equal(t, whole, quick, line)
		}
	}
}
