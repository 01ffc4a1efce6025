package process

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"jobd/internal/handler"
)

// FuzzReply also cuts lines at a small limit, to reach the code for overlong ones.
func FuzzReply(f *testing.F) {
	for _, line := range []string{
		`{"ready":true}`, `{"seq":7,"ok":true,"result":{"seq":1,"ok":false}}`, `50%{"result":NaN,"seq":7,"ok":true}`,
		`{"error":"\ud800","ok":false,"permanent":true,"seq":"7"}`, "\uFEFF" + `{"seq":7.0,"ok":false,"retry_after":"1m"}` + "\r\n{",
	} {
		f.Add([]byte(line), uint8(255))
		f.Add([]byte(line), uint8(20))
	}
	f.Fuzz(func(t *testing.T, output []byte, limit uint8) {
		readLines(bytes.NewReader(output), int(limit)+1, func(head, tail []byte) {
			replies, ready := parseLine(nil, head, tail)
			require.False(t, ready && len(replies) > 0)
			for _, r := range replies {
				require.Contains(t, []handler.Status{handler.Succeeded, handler.Failed, handler.Rejected}, r.result.Status)
				require.True(t, utf8.ValidString(r.result.Error))
				require.LessOrEqual(t, len(r.result.Error), handler.MaxError)
				require.GreaterOrEqual(t, int64(r.result.RetryAfter), int64(0))
				if r.result.Status != handler.Succeeded || tail != nil {
					continue
				}
				// A whole line means success only if another parser reads it so too.
				var members map[string]json.RawMessage
				require.NoError(t, json.Unmarshal(bytes.TrimSpace(bytes.TrimPrefix(head, []byte("\uFEFF"))), &members))
				require.Equal(t, "true", string(members["ok"]))
				require.Equal(t, string(members["result"]), string(r.result.Output))
			}
		}, func() {})
	})
}
