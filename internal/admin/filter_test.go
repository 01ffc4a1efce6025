package admin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/queue/inspect"
)

func TestFilter(t *testing.T) {
	t.Parallel()
	s := describe(inspect.Item{State: inspect.StateDead, Entry: []byte(`{"id":"a","type":"mail","key":42,"payload":["Jos\u00e9","x\/y"],
		"last_error":"timed out","dead_lettered_at":1800000000,"jobd":{"ref":"r1"}}`)})
	died := time.Unix(1800000000, 0)
	for _, f := range []Filter{
		{IDs: []string{"z", "a"}}, {IDs: []string{"r1"}}, {Type: "mail", Key: "42"},
		{Error: "out"}, {Grep: "José"}, {Grep: "x/y"}, {Since: died},
	} {
		assert.True(t, f.matcher()(s), "%+v", f)
		assert.False(t, f.Empty())
	}
	for _, f := range []Filter{
		{IDs: []string{""}}, {Type: "mai"}, {Type: "mail", Key: "4"}, {Error: "José"}, {Grep: "timed"}, {Since: died.Add(time.Second)},
	} {
		assert.False(t, f.matcher()(s), "%+v", f)
	}
}

func TestParseSince(t *testing.T) {
	t.Parallel()
	now := time.Unix(1800000000, 0)
	for text, want := range map[string]int64{
		"2h": 1800000000 - 7200, "90": 1800000000 - 90, "1700000000": 1700000000, "1970-01-02T00:00:00Z": 86400,
	} {
		got, err := ParseSince(text, now)
		require.NoError(t, err)
		assert.Equal(t, want, got.Unix(), text)
	}
	_, err := ParseSince("yesterday", now)
	assert.ErrorContains(t, err, `"yesterday" is not a duration or a time`)
}
