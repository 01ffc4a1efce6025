package protocol

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
	"jobd/internal/handler/handlertest"
	"jobd/internal/job"
)

// hear returns the one message of a line, and the reports that it makes.
func hear(t *testing.T, line string) (Message, []string) {
	t.Helper()
	messages := parse(line + "\n")
	require.Len(t, messages, 1, show(line))
	var r handlertest.Reporter
	messages[0].Deliver(&r, nil)
	return messages[0], r.Heard()
}

func TestReports(t *testing.T) {
	t.Parallel()
	for line, want := range map[string][]string{
		`{"seq":7,"state":{"a":1},"spawn":[{}],"log":"l","note":"n","progress":0.5}`: {"progress 0.5", "note n", "log l", "spawn [{}]", `state {"a":1}`},
		`{"seq":7,"ok":null,"result":null,"wait":null,"state":null,"progress":1e-1}`: {"progress 0.1"},

		"\uFEFF" + `{"seq": 7, "note": "a\/\u00e9"}` + "\r": {"note a/é"},
		`{"seq":7,"state":` + handlertest.Payload + `}`:     {"state " + handlertest.Payload},
		`{"seq":7,"state":null}`:                            {"state null"},
		`{"seq":7,"state":false}`:                           {"state false"},
		`{"seq":7,"progress":40}`:                           {"progress 1"},
		`{"seq":7,"progress":-1e999}`:                       {"progress 0"},
		`{"seq":7,"progress":"0.25"}`:                       {"progress 0.25"},
		`{"seq":7,"progress":"NaN","note":3}`:               {`log jobd ignored "progress":"NaN": give a number from 0 to 1`, "note 3"},
		`{"seq":7,"log":{"a":[1]}}`:                         {`log {"a":[1]}`},
		`{"seq":7,"log":"a` + "\xff" + `"}`:                 {"log a\uFFFD"},

		`{"seq":7,"log":"` + strings.Repeat("x", 2<<20) + `"}`:   {"log " + strings.Repeat("x", MaxLog) + "…"},
		`{"seq":7,"note":"` + strings.Repeat("€", 1000) + `"}`:   {"note " + strings.Repeat("€", MaxNote/3) + "…"},
		`{"log":"` + strings.Repeat("x", MaxLine) + `","seq":7}`: {"log " + text(leftOut)},
	} {
		m, heard := hear(t, line)
		assert.Equal(t, Message{Seq: 7}, m, show(line))
		assert.Equal(t, want, heard, show(line))
	}
}

func TestAnswersOfWorkflows(t *testing.T) {
	t.Parallel()
	type result = handler.Result
	waiting := func(w handler.Wait) result { return result{Status: handler.Waiting, Wait: &w} }
	half := new(30 * time.Second)
	for members, want := range map[string]result{
		`"ok":true,"result":1,"then":[]`:              {Status: handler.Succeeded, Output: []byte("1"), Then: []byte("[]")},
		`"ok":true,"result":null,"then":null`:         {Status: handler.Succeeded, Output: []byte("null")},
		`"ok":true,"result":1,"state":2,"wait":null`:  {Status: handler.Succeeded, Output: []byte("1")},
		`"ok":false,"error":"no","state":[1]`:         {Status: handler.Failed, Error: "no", State: []byte("[1]")},
		`"wait":{"for":30},"state":1`:                 {Status: handler.Waiting, Wait: &handler.Wait{For: half}, State: []byte("1")},
		`"ok":true,"wait":{"for":"30s","hold":"key"}`: waiting(handler.Wait{For: half, Hold: handler.HoldKey}),
		`"wait":{"for":0}`:                            waiting(handler.Wait{For: new(time.Duration(0))}),

		`"wait": {"signal": "go", "for": 30.0, "children": null, "hold": null}`: waiting(handler.Wait{For: half, Signal: "go"}),
		`"wait":{"children":[],"on_child_failure":"continue"}`:                  waiting(handler.Wait{Children: true, OnChildFailure: job.ContinueParent}),
		`"ok":false,"error":"no","wait":{"for":1}`:                              {Status: handler.Failed, Error: `ignored "wait" (leave out "ok":false to wait): no`},
		`"ref":"r","attempt":1,"payload":2,"ok":true,"result":1`:                {Status: handler.Succeeded, Output: []byte("1")},
	} {
		m, _ := hear(t, `{"seq":7,`+members+"}")
		assert.Equal(t, Message{Seq: 7, Answer: want}, m, members)
	}
	_, heard := hear(t, `{"seq":7,"wait":{"children":[2]},"spawn":[1],"state":3}`)
	assert.Equal(t, []string{"spawn [1]", "spawn [2]"}, heard)
}

func TestABadAnswerNamesItsFixAndStartsNoChild(t *testing.T) {
	t.Parallel()
	for members, want := range map[string]string{
		`"wait":{}`:                                   "nothing to wait for",
		`"wait":[]`:                                   "not an object",
		`"wait":"30s"`:                                `write "wait":{"for":"30s"}`,
		`"wait":{"until":1}`:                          `"until" in "wait": unknown member`,
		`"wait":{"for":1,"state":1}`:                  `put "state" beside "wait"`,
		`"wait":{"for":"soon"}`:                       "not a duration",
		`"wait":{"for":-1}`:                           "negative",
		`"wait":{"signal":""}`:                        "cannot be empty",
		`"wait":{"signal":"a","children":[{}]}`:       "wait for one",
		`"wait":{"children":true}`:                    "not a list",
		`"wait":{"hold":"queue"}`:                     "needs a time",
		`"wait":{"for":1,"hold":true}`:                `write "queue" or "key"`,
		`"wait":{"for":"25h","hold":"key"}`:           "shorten it",
		`"wait":{"for":1,"hold":"key","signal":"a"}`:  "does not go with",
		`"wait":{"for":1,"on_child_failure":"fail"}`:  `for a wait with "children"`,
		`"wait":{"children":[],"on_child_failure":1}`: `write "fail" or "continue"`,
		`"wait":{"for":1},"then":[]`:                  "the job's last run",
		`"then":[]`:                                   `needs "ok"`,
		`"wait":{"for":NaN}`:                          `line with "wait" is not a line of valid JSON`,
		`"ok":true,"then":[{"payload":Infinity}]`:     `line with "then" is not a line of valid JSON`,
	} {
		m, heard := hear(t, `{"seq":7,`+members+`,"spawn":null,"log":"l"}`)
		assert.Equal(t, handler.Failed, m.Answer.Status, members)
		assert.Contains(t, m.Answer.Error, want, members)
		assert.Empty(t, heard, members)
	}
}

func TestALostStateOrSpawnIsAFault(t *testing.T) {
	t.Parallel()
	long, longer := `"`+strings.Repeat("x", 2<<20)+`"`, `"`+strings.Repeat(`x\"}]`, MaxLine/5)+`"`
	for _, c := range []struct {
		line, want string
		answers    bool
	}{
		{`{"seq":7,"spawn":{},"state":1}`, "not a list", false},
		{`{"state":NaN,"seq":7}`, "valid JSON", false},
		{`50%{"seq":7,"spawn":[]}`, "valid JSON", false},
		{strings.Repeat(`{x}{"seq":7,"progress":0}`, 1000) + `{"seq":7,"spawn":[]}`, "valid JSON", false},
		{`{"seq":7,"spawn":[{"payload":"cut`, "valid JSON", false},
		{`{'seq': 7, 'state': {'a': None}}`, "valid JSON", false},
		{`{ seq: 7, spawn: [ { payload: 'a' } ] }`, "valid JSON", false},
		{`{"spawn":[` + long + `,NaN],"seq":7}`, "valid JSON", false},
		{`{"spawn":[` + longer + `],"seq":7}`, "limit of 16 MiB", false},
		{"\uFEFF" + `{"seq":7,"state":` + longer + `}`, "a state may have 1 MiB", false},
		{`{"log":` + longer + `,"seq":7,"spawn":[],"note":` + long + `}`, "limit of 16 MiB", false},
		{`{"wait":{"children":[` + longer + `]},"seq":7}`, "limit of 16 MiB", true},
		{`{"seq":7,"ok":true,"result":` + longer + `,"then":[` + long + `]}`, "limit of 16 MiB", true},
	} {
		m, heard := hear(t, c.line)
		assert.Equal(t, uint64(7), m.Seq, show(c.line))
		assert.Contains(t, m.Fault, c.want, show(c.line))
		assert.Equal(t, c.answers, m.Answers(), show(c.line))
		assert.Empty(t, heard, show(c.line))
	}
}

func TestALineOfTheLimitIsReadWhole(t *testing.T) {
	t.Parallel()
	const start, end = `{"seq":7,"ok":true,"result":"`, `","then":[]}`
	m, _ := hear(t, start+strings.Repeat("x", MaxLine-len(start+end))+end)
	assert.Equal(t, "[]", string(m.Answer.Then))
	assert.True(t, m.Answer.Cut)
	assert.Less(t, cap(m.Answer.Output), 2*handler.MaxResult)
}

func TestAReportersErrorReplacesTheAnswer(t *testing.T) {
	t.Parallel()
	m, r := parse(`{"seq":7,"wait":{"children":[1]},"state":1}`)[0], handlertest.Reporter{Err: errors.New("no job")}
	m.Deliver(&r, nil)
	assert.Equal(t, handler.Result{Status: handler.Failed, Error: "no job"}, m.Answer)
}

func TestLinesThatHarmNoJob(t *testing.T) {
	t.Parallel()
	j := handlertest.Job(`{"seq":7,"spawn":[]}`)
	j.State, j.Wait = []byte(`{"step":2}`), &job.Wait{}
	echo := string(handler.Envelope{Job: j}.AppendLine(nil, 7))
	for _, line := range []string{
		echo, "got " + echo, strings.Split(echo, `"resumed"`)[0], strings.ReplaceAll(echo, `"`, "'"),
		`{"seq":7,"progress":NaN,"state":null}`, `50%{"seq":7,"log":"a"}`, `{'seq': 7, 'ok': True}`, `{ seq: 7, state: 'busy', pid: 1 }`,
		`{"cancel":7}`, `{"saved":7}`,
	} {
		assert.Empty(t, parse(line), line)
	}
}

func BenchmarkPlainAnswer(b *testing.B) {
	line := Line{Head: []byte(`{"seq":1,"ok":true}`)}
	var messages []Message
	for b.Loop() {
		messages = Parse(messages[:0], line)
	}
}
