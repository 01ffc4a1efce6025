package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// logLine is a line of a process's log.
type logLine struct {
	at                   time.Time
	message, queue, text string
}

// logOf has a process's lines, but for those about the failures that the workloads order.
func (w *world) logOf(process string) []logLine {
	if lines, read := w.logs[process]; read {
		return lines
	}
	text, err := os.ReadFile(filepath.Join(w.dir, process+".log"))
	require.NoError(w.t, err)
	var lines []logLine
	for line := range strings.Lines(string(text)) {
		if !strings.Contains(line, "as ordered") {
			v := gjson.GetMany(line, "time", "msg", "queue")
			_, rest, _ := strings.Cut(line, `"msg":`)
			lines = append(lines, logLine{v[0].Time(), v[1].Str, v[2].Str, strings.TrimSpace(rest)})
		}
	}
	w.logs[process] = lines
	return lines
}

func (w *world) describeSpan(s span) string {
	return fmt.Sprintf("%.3f to %.3f s", w.seconds(s.from.UnixNano()), w.seconds(s.to.UnixNano()))
}

func (w *world) describeIncident(in *incident) string {
	text := fmt.Sprintf("%s: %s %s", w.describeSpan(in.span), in.name, in.process+in.moved)
	if in.unlinked != nil {
		text += in.unlinked.label
	}
	if in.severed && in.claims == nil {
		text += ", processing lists not read"
	}
	for _, lost := range in.lost {
		text += ", lost the writes of " + w.describeSpan(lost)
	}
	if len(in.lost) > 0 && w.plan.topology == "cluster" {
		text += fmt.Sprintf(" to %.400s", fmt.Sprint(in.rolledBack))
	}
	return text
}

// timeline lists the faults in order.
func (w *world) timeline() (text string) {
	for _, in := range slices.SortedFunc(slices.Values(w.incidents), func(a, b *incident) int { return a.from.Compare(b.from) }) {
		text += "\n" + w.describeIncident(in)
	}
	return text
}

// circumstances tells what went on about the end of a run: the faults, what its instance logged, and which of its probes were slow.
func (w *world) circumstances(r *run) (text string) {
	const mostLines = 8
	end := time.Unix(0, r.End)
	near := span{end.Add(-startDelay), end.Add(lease)}
	for _, in := range w.incidents {
		if in.overlaps(r.End-int64(lease), r.End+int64(lease)) {
			text += "\n\t  fault " + w.describeIncident(in)
		}
	}
	lines := slices.DeleteFunc(slices.Clone(w.logOf(r.process)), func(l logLine) bool {
		relevant := l.queue == r.queue || l.queue == "" || slices.Contains(remoteQueues, l.queue) && slices.Contains(remoteQueues, r.queue)
		return !relevant || !near.overlaps(l.at.UnixNano(), l.at.UnixNano()) || l.message == "operator's action" || strings.Contains(l.message, "rankings")
	})
	for _, l := range lines[:min(len(lines), mostLines)] {
		text += fmt.Sprintf("\n\t  %s logged at %.3f s: %.250s", r.process, w.seconds(l.at.UnixNano()), l.text)
	}
	return text + w.describeDelays(r, near)
}
