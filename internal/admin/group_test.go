package admin

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestErrorsAreGroupedByKind(t *testing.T) {
	require.Equal(t, groupOf("exit status 1: no user 17 (ada@example.com)"), groupOf("exit status 1: no user a81f\n(bob@example.org)"))
	require.NotEqual(t, groupOf("HTTP 500: oops"), groupOf("HTTP 404: oops"))
	require.NotEqual(t, groupOf("exit status 1: timeout"), groupOf("exit status 1: refused"))
}
