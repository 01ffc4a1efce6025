package script

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Dragonfly reads its flags only from the first line.
func TestEveryScriptStartsWithDragonflysFlag(t *testing.T) {
	first, _, _ := strings.Cut(Load("lib/keygroup").Source(), "\n")
	assert.Equal(t, "--!df flags=allow-undeclared-keys", first)
}
