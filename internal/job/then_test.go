package job

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheNextStageInheritsAndGetsTheResult(t *testing.T) {
	j, err := Parse([]byte(`{"key":"k","meta":{"a":"1","b":"1"},"then":[
		{"then":{"queue":"last","payload":123456789012345678901234567890}},
		{"queue":"other","key":"own","meta":{"b":"2"},"payload":[]}]}`))
	require.NoError(t, err)
	j, err = Parse(j.Encode())
	require.NoError(t, err)
	entries, err := j.Next("q", []byte(`"\ud800"`), false, time.Unix(5, 0))
	require.NoError(t, err)

	first, second := Describe(entries[0].Entry).Job, Describe(entries[1].Entry).Job
	require.Equal(t, []any{"q", "k", `"\ud800"`, j.Meta}, []any{first.Queue, first.Key, string(first.Payload), first.Meta})
	require.Equal(t, []any{"other", "own", `[]`, map[string]string{"a": "1", "b": "2"}}, []any{second.Queue, second.Key, string(second.Payload), second.Meta})
	require.NotEqual(t, first.Ref, second.Ref)
	require.Equal(t, `{"queue":"last","payload":123456789012345678901234567890}`, string(first.Then))

	_, err = j.Next("q", []byte(`"start"`), true, time.Unix(5, 0))
	require.ErrorContains(t, err, "needs it whole")
	_, err = first.Next("q", []byte(`"start"`), true, time.Unix(5, 0))
	require.NoError(t, err, "its next stage has a payload of its own")
}

func TestABadStageIsFoundBeforeTheFirstRuns(t *testing.T) {
	for then, want := range map[string]string{
		`"emails"`:              "is not a job",
		`[{},{"to":1}]`:         `unknown field "to"`,
		`{"then":{"delay":[]}}`: `field "then": field "then": field "delay"`,
		strings.Repeat(`{"then":`, 40) + "{}" + strings.Repeat("}", 40): "at most 32 stages",
		"[" + strings.Repeat("{},", 1000) + "{}]":                       "at most 1000 jobs",
	} {
		_, err := Parse([]byte(`{"then":` + then + `}`))
		require.ErrorContains(t, err, want)
	}
	j, err := Parse([]byte(`{"then":[` + strings.Repeat("{},", 99) + `{}]}`))
	require.NoError(t, err)
	_, err = j.Next("q", []byte(`"`+strings.Repeat("x", 1<<20)+`"`), false, time.Unix(5, 0))
	require.ErrorContains(t, err, "over 16 MiB together")
}

func TestALimitThatAStageBreaksByInheritingIsFoundBeforeTheFirstRuns(t *testing.T) {
	meta := func(name string) string { return `"meta":{"` + name + `":"` + strings.Repeat("x", 9000) + `"}` }
	for entry, want := range map[string]string{
		`{` + meta("a") + `,"then":{` + meta("b") + `}}`:                                                             "passes 16 KiB with what it inherits",
		`{"then":[{},{"then":{"then":{` + meta("b") + `}},` + meta("a") + `}]}`:                                      "passes 16 KiB with what it inherits",
		`{` + meta("a") + `,"then":[` + strings.Repeat(`{"payload":"`+strings.Repeat("x", 9000)+`"},`, 999) + `{}]}`: "over 16 MiB together",
	} {
		_, err := Parse([]byte(entry))
		require.ErrorContains(t, err, want)
	}
	for _, entry := range []string{
		`{` + meta("a") + `,"then":{` + meta("a") + `}}`,
		`{"then":[{` + meta("a") + `},{` + meta("b") + `}]}`,
	} {
		j, err := Parse([]byte(entry))
		require.NoError(t, err, "a value that is replaced, or a sibling's, does not count")
		next, err := j.Next("q", []byte("1"), false, time.Unix(5, 0))
		require.NoError(t, err)
		_, err = Parse(next[0].Entry)
		require.NoError(t, err)
	}
}

func TestAStageBringsNoBookkeepingOfItsOwn(t *testing.T) {
	j, err := Parse([]byte(`{"then":{"jobd":{"cron":"nightly","read":true},"workflow":{"parent":"q/p/f/0/1"}}}`))
	require.NoError(t, err)
	next, err := j.Next("q", []byte("1"), false, time.Unix(5, 0))
	require.NoError(t, err)
	require.Equal(t, `{"queue":"q","payload":1,"enqueued_at":5,"jobd":{"ref":"`+next[0].Ref+`"}}`, string(next[0].Entry))
}
