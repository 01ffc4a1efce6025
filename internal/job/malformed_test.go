package job

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var errBad = errors.New("bad")

func TestMalformedKeepsTheBytesThroughRetries(t *testing.T) {
	t.Parallel()
	for raw, start := range map[string]string{
		"":                             `{"raw":"","last_error":"bad","last_error_at":1798769188.15,"dead_lettered_at":1798769188.15,"jobd":{"ref":"r"}}`,
		`{"to":"\ud800"}`:              `{"raw":"{\"to\":\"\\ud800\"}",`,
		"\x00":                         `{"raw":"\u0000",`,
		"\xff":                         `{"raw_base64":"/w==",`,
		strings.Repeat("\x00", 1<<17):  `{"raw_base64":"AAAA`,
		strings.Repeat("€", 1<<16):     `{"raw":"€`,
		strings.Repeat("x", MaxSize+1): `{"raw":"x`,
	} {
		dead := Malformed([]byte(raw), "r", errBad, instant)
		require.Equal(t, start, string(dead[:len(start)]))
		sum := Describe(dead)
		assert.True(t, sum.Malformed && string(sum.Raw) == raw, start)
		assert.Equal(t, &Job{LastError: "bad", LastErrorAt: instant, DeadLetteredAt: instant, Bookkeeping: Bookkeeping{Ref: "r"}}, sum.Job)

		claimed := []byte(stamp("claim", "t", string(dead)))
		_, first := Parse([]byte(raw))
		_, _, second := Read(claimed)
		require.EqualError(t, second, first.Error())
		unchanged := string(Malformed(claimed, "t", errBad, instant)) == string(dead)
		assert.True(t, unchanged, start)
	}
}

func TestAWrappedEntryThatIsNowValidRuns(t *testing.T) {
	t.Parallel()
	dead := Malformed([]byte(`{"payload":1}`), "r", errBad, instant)
	j, _, err := Read([]byte(stamp("claim", "t", string(dead))))
	require.NoError(t, err)
	assert.Equal(t, &Job{Payload: []byte("1"), Bookkeeping: Bookkeeping{Ref: "r"}}, j)
}

func TestDescribe(t *testing.T) {
	t.Parallel()
	assert.Equal(t, Summary{Job: &Job{ID: "1", Bookkeeping: Bookkeeping{Ref: "t"}}}, Describe([]byte(stamp("claim", "t", `{"id":1}`))))
	assert.Equal(t, Summary{
		Job:       &Job{LastError: `unknown field "raw": put job data under "payload"`, Bookkeeping: Bookkeeping{Ref: "t"}},
		Malformed: true,
		Raw:       []byte(`{"raw":"mine"}`),
	}, Describe([]byte(stamp("lost", "t", `{"raw":"mine"}`))))
}

func TestQueueOf(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		`{"queue":7}`:                             "7",
		`{"to":1,"queue":"emails"}`:               "emails",
		`{"payload":[NaN],"queue":"emails"}`:      "emails",
		`{"queue":"emails","payload":"cu`:         "emails",
		stamp("claim", "t", `{"queue":"emails"}`): "emails",
		`{"payload":{"queue":"emails"}}`:          "default",
		`{"queue":"a:b"}`:                         "default",
		`{"queue":true}`:                          "default",
		"\xff":                                    "default",
	} {
		assert.Equal(t, want, QueueOf([]byte(entry)), entry)
		assert.Equal(t, want, QueueOf(Malformed([]byte(entry), "r", errBad, instant)), entry)
	}
}
