package job

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestABadTreeOrSignalIsRefusedBeforeAnythingRuns(t *testing.T) {
	meta := func(name string) string { return `"meta":{"` + name + `":"` + strings.Repeat("x", 9000) + `"}` }
	for entry, want := range map[string]string{
		`{"children":{}}`:                                                           "is not a list of jobs",
		`{"children":[{},1]}`:                                                       "the child at index 1: 1 is not a job",
		`{"children":[{"children":[{"to":1}]}]}`:                                    `unknown field "to"`,
		`{"then":{"children":[{"then":{"delay":[]}}]}}`:                             `field "delay"`,
		`{"children":[{` + meta("a") + `}],` + meta("b") + `}`:                      "passes 16 KiB with what it inherits",
		`{"on_child_failure":"ignore"}`:                                             `write "fail" or "continue"`,
		`{"debounce":"d","children":[{"then":{"debounce":"d"}}]}`:                   "each would wait for the other",
		`{"debounce":"d","children":[{"children":[{"debounce":"d"}]}]}`:             "each would wait for the other",
		strings.Repeat(`{"children":[`, 33) + "{}" + strings.Repeat("]}", 33):       "at most 32 children deep",
		`{` + meta("a") + `,"children":[` + strings.Repeat("{},", 120_000) + `{}]}`: "over 1 GiB together",
		`{"signal":"s"}`:                  `needs "id"`,
		`{"signal":"s","id":1,"then":{}}`: `cannot have "then"`,
		`{"signal":"s","id":1,"payload":"` + strings.Repeat("x", MaxValue) + `"}`: "at most 1 MiB",
		`{"workflow":{"step":1}}`: "jobd writes this field",
		`{"signalled":1}`:         "jobd writes this field",
	} {
		_, err := Parse([]byte(entry))
		require.ErrorContains(t, err, want, shorten(entry))
	}
}

func TestChildrenComeOutOfTheirBatchesInOrderAndWithWhatTheyInherit(t *testing.T) {
	parent, err := Parse([]byte(`{"key":"k","priority":4,"meta":{"m":"1"},"jobd":{"ref":"p"}}`))
	require.NoError(t, err)
	s := parent.Spawner("q", "f")
	batches, err := s.Add([]byte("[\n" + `{"payload":"\ud800","priority":0,"queue":"other","jobd":{"ref":"mine"}}` + strings.Repeat(",\n{}", 2500) + "]"))
	require.NoError(t, err)
	batches = append(batches, s.Flush()...)
	require.Len(t, batches, 3)

	var children []*Job
	for _, batch := range batches {
		require.Equal(t, len(children), batch.First)
		require.NoError(t, Unpack(batch.Data, func(child *Job) { children = append(children, child) }))
	}
	require.Len(t, children, s.Count())
	require.Equal(t, `{"queue":"other","key":"k","payload":"\ud800","meta":{"m":"1"},"workflow":{"parent":"q/p/f/0/1"},"jobd":{"ref":"f-0"}}`, string(children[0].Encode()))
	require.Equal(t, `{"priority":4,"queue":"q","key":"k","meta":{"m":"1"},"workflow":{"parent":"q/p/f/2500/1"},"jobd":{"ref":"f-2500"}}`, string(children[2500].Encode()))
}

func TestAWorkflowSurvivesItsEntry(t *testing.T) {
	j := &Job{Workflow: Workflow{State: []byte(`{"a":[]}`), Parent: &Parent{Queue: "q", Ref: "p", Family: "f", Child: 7, Depth: 2, held: []string{"ab"}}}}
	j.Suspend(Wait{Since: time.Unix(5, 0).UTC(), Until: time.Unix(9, 0).UTC(), Signal: "gó"})
	j.Signalled = []byte("null")
	again, err := Parse(j.Encode())
	require.NoError(t, err)
	require.Equal(t, j, again)
	require.Equal(t, `{"by":"signal","signal":"gó","value":null}`, string(again.Resumed()))
}
