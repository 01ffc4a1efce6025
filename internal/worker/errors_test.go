package worker

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestLongErrorsAreShortenedAsMemoryGetsScarce(t *testing.T) {
	const size, perAllowance, plenty = 4096, errorBytes / 4096, 3 * errorBytes / 4096
	text := strings.Repeat("x", size)
	for name, c := range map[string]struct {
		used         float64
		err          error
		whole, later int // how many errors are stored whole, at once and after errorRenewal
	}{
		"ample":   {used: 0.1, whole: plenty, later: plenty},
		"half":    {used: 0.5, whole: perAllowance, later: perAllowance},
		"scarce":  {used: 0.9},
		"unknown": {err: io.EOF},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				looks := 0
				e := errorAllowance{memoryUsed: func(context.Context) (float64, error) { looks++; return c.used, c.err }}
				storedWhole := func() (n int) {
					for range plenty {
						if e.fit(t.Context(), text) == text {
							n++
						}
					}
					return n
				}
				require.Equal(t, c.whole, storedWhole())
				time.Sleep(errorRenewal + time.Second)
				require.Equal(t, c.later, storedWhole())
				require.LessOrEqual(t, looks, 6, "Redis is not asked for each error")
			})
		})
	}
}

func TestAShortenedErrorKeepsBothEndsAsValidText(t *testing.T) {
	e := errorAllowance{memoryUsed: func(context.Context) (float64, error) { return 1, nil }}
	short := strings.Repeat("x", 3*shortError)
	require.Equal(t, short, e.fit(t.Context(), short))

	got := e.fit(t.Context(), "start"+strings.Repeat("é", 500)+"end")
	require.Regexp(t, `^starté+ … é+end$`, got)
	require.True(t, utf8.ValidString(got))
	require.Less(t, len(got), len(short))
}
