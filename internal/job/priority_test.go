package job

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPriorities(t *testing.T) {
	for text, want := range map[string]int{`100`: 100, `-100`: -100, `"7"`: 7, `" -7 "`: -7, `"+3"`: 3, `5.0`: 5, `1e1`: 10, `-0`: 0, `null`: 0} {
		j, err := Parse([]byte(`{"priority":` + text + `}`))
		require.NoError(t, err, text)
		require.Equal(t, want, Describe(j.Encode()).Job.Priority, text)
	}
	for _, text := range []string{`101`, `-101`, `1.5`, `"high"`, `""`, `true`, `[1]`, `"--1"`, `"-+1"`, `1e99`} {
		_, err := Parse([]byte(`{"priority":` + text + `}`))
		require.ErrorContains(t, err, "write a whole number from -100 to 100", text)
	}
}

func TestDebounceMaxNeedsAName(t *testing.T) {
	_, err := Parse([]byte(`{"debounce_max":"1m"}`))
	require.ErrorContains(t, err, `needs "debounce"`)
}

func TestStagesInheritAPriorityUnlessTheyGiveOne(t *testing.T) {
	j, err := Parse([]byte(`{"priority":"-5","then":[{},{"priority":0},{"priority":7}]}`))
	require.NoError(t, err)
	entries, err := j.Next("q", []byte("1"), false, time.Now())
	require.NoError(t, err)
	for i, want := range []int{-5, 0, 7} {
		require.Equal(t, want, Describe(entries[i].Entry).Job.Priority)
	}
}
