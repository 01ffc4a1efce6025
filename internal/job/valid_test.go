package job

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzCompact(f *testing.F) {
	deep := strings.Repeat("[ ", maxDepth+1)
	for _, text := range []string{
		"", " ", "1", "01", "1 2", `"a b"`, `"\u12"`, "\"\xff\"", "\"\n\"", "{}\n", `{"a": [1, null]}`, `{"a":1,}`, `{"a":1}}`, "\u00a01",
		deep, deep + strings.Repeat("]", maxDepth+1),
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var want bytes.Buffer
		valid := json.Compact(&want, text) == nil
		got, ok := Compact(text)
		assert.Equal(t, valid, IsJSON(text))
		if assert.Equal(t, valid, ok) && valid {
			assert.Equal(t, want.String(), string(got))
		}
	})
}
