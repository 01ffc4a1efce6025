package inspect

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestABacklogWithoutTimesIsDatedByEarlierCounts(t *testing.T) {
	var a arrivals
	since := func(now int64, taken, waiting int) int64 { return a.observe(time.Unix(now, 0), taken, waiting).Unix() }
	require.EqualValues(t, 10, since(10, 0, 100))
	require.EqualValues(t, 10, since(20, 99, 101))
	require.EqualValues(t, 20, since(30, 100, 200))
	require.EqualValues(t, 40, since(40, 100, 0), "purged")
}
