package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLedgerAcceptsOnlyEachJobOnce(t *testing.T) {
	for want, jobs := range map[string][]int{
		"": {2, 0, 1}, "2 of 3": {0, 2}, "1 repeats": {0, 1, 1, 2}, "1 unknown": {0, 1, 2, 3},
	} {
		err := (&session{}).attempt(func(l *lab) {
			done := newLedger(l, 3)
			for _, n := range jobs {
				require.Len(t, entry(n, jobSize), jobSize)
				done.record(entry(n, jobSize))
			}
			l.check(done.verify())
		})
		if want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, want)
		}
	}
}
