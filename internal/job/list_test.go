package job

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEntriesAgreeWithEncodingJSON(t *testing.T) {
	lists := []string{`[]`, "[ ]\n", `[1, {"a":[2]} ,"]"]`, `[`, `[1`, `[1,`, `[1,]`, `[,1]`, `[1 2]`, `[1]]`, `[1] x`, `[{"a"}]`}
	// Strings are scanned eight bytes at a time, so each byte is tried at each place.
	for b := range 256 {
		for place := range 17 {
			lists = append(lists, `["`+strings.Repeat("é", 9)[:place]+string([]byte{byte(b)})+`0123456789"]`)
		}
	}
	for _, list := range lists {
		var want []json.RawMessage
		valid := json.Unmarshal([]byte(list), &want) == nil
		got, failed := []json.RawMessage{}, false
		for entry, err := range Entries([]byte(list)) {
			got, failed = append(got, entry), err != nil
		}
		if require.Equal(t, valid, !failed, "%q", list); valid {
			require.Equal(t, want, got, "%q", list)
		}
	}
}
