package chaos

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// wholeHistory is the setting of a queue whose check reads every event.
const wholeHistory = "history: 10000000"

// event is the end, the suspension or the recovery of a job whose id is its number. It is written in
// the same step as its change, so a failover loses both or neither.
type event struct {
	job       int
	kind, err string
	at        int64 // Unix nanoseconds, rounded down to the millisecond
}

// latest is the time by which it had certainly happened.
func (e event) latest() int64 { return e.at + int64(time.Millisecond) }

func (w *world) events(queue string) (events []event) {
	entries, err := w.client.XRange(w.t.Context(), w.companion("queue:"+queue, "events"), "-", "+").Result()
	require.NoError(w.t, err)
	for _, entry := range entries {
		var data struct {
			Job   *int `json:"id,string"`
			Error string
		}
		require.NoError(w.t, json.Unmarshal(fmt.Append(nil, entry.Values["data"]), &data))
		text, _, _ := strings.Cut(entry.ID, "-")
		ms, err := strconv.ParseInt(text, 10, 64)
		require.NoError(w.t, err)
		if kind := fmt.Sprint(entry.Values["type"]); data.Job != nil && kind != "failed" && kind != "signalled" {
			events = append(events, event{*data.Job, kind, data.Error, time.UnixMilli(ms).UnixNano()})
		}
	}
	return events
}
