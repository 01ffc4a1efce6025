package dashboard

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryTemplateParses(t *testing.T) {
	require.NotEmpty(t, templates)
	for name, parse := range templates {
		require.NotPanics(t, func() { parse() }, name)
	}
}
