package dashboard

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"jobd/internal/queue"
)

func TestASignalIsSentOnlyToTheWaitThatWasShown(t *testing.T) {
	s := newSite(t)
	const entry = `{"id":"a","workflow":{"since":1,"awaits":"go"},"jobd":{"ref":"r"}}`
	require.NoError(t, s.redis.Client.HSet(t.Context(), "queue:q:suspended", "r", entry).Err())
	digest := queue.Digest([]byte(entry))
	require.Contains(t, s.get("job?queue=q&id=r"), digest)
	form := func(digest, value string) string {
		return url.Values{"queue": {"q"}, "job": {"r"}, "name": {"go"}, "digest": {digest}, "value": {value}}.Encode()
	}

	refused := s.send("POST", "signal", form(digest, "yes"))
	require.Equal(t, http.StatusBadRequest, refused.Code)
	require.Contains(t, refused.Body.String(), "the value is not JSON")
	require.Contains(t, s.post("signal", form("of an earlier wait", "1")), "No signal was sent")
	require.Contains(t, s.post("signal", form(digest, "1.10")), "The signal is sent")
	sent := s.redis.Client.LRange(t.Context(), "queue:q", 0, -1).Val()
	require.Len(t, sent, 1)
	require.Contains(t, sent[0], `"id":"r","payload":1.10,"signal":"go"`)
}
