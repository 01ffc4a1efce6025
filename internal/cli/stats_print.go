package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"

	"jobd/internal/admin"
	"jobd/internal/plaintext"
)

// terminalWidth is 0 if stdout is no terminal.
func terminalWidth() int {
	if !stdoutIsTerminal() {
		return 0
	}
	width, _, _ := term.GetSize(int(os.Stdout.Fd())) // It is 0 after an error.
	return cmp.Or(width, 100)
}

// drawOverview is for a terminal of this width, where the holds' messages follow the table and are wrapped.
// With no width it is for grep, and each queue has one line with all that is known of it.
func drawOverview(s *admin.Overview, now time.Time, width int) string {
	queues := table{{"QUEUE", "WAITING", "SCHEDULED", "PROCESSING", "DEAD", "HELD", "SUSPENDED", "OLDEST", "WHY HELD"}}
	for _, q := range s.Queues {
		queues.add(queueRow(q, width == 0)...)
	}
	parts := []string{queues.or("No queue is configured or served; name one to count it.")}
	if holds := drawHolds(s.Queues, width); width > 0 && holds != "" {
		parts = append(parts, holds)
	}
	instances := table{{"INSTANCE", "STATE", "HOST", "PID", "VERSION", "UP", "QUEUES"}}
	for _, i := range s.Instances {
		names := strings.Join(i.Queues, ",")
		if width > 0 && len(names) > 24 {
			names = plaintext.Count(len(i.Queues), "queue")
		}
		instances.add(i.Name, i.State(now), i.Host, strconv.Itoa(i.PID), i.Version, age(now.Sub(i.StartedAt)), names)
	}
	return strings.Join(append(parts, instances.or("No instance is running."),
		fmt.Sprintf("Leader: %s\nIn scheduled:jobs: %s", cmp.Or(s.Leader, "none"), cmp.Or(s.ScheduledError, fmt.Sprint(s.ScheduledJobs)))), "\n")
}

func queueRow(q admin.Status, withMessages bool) []string {
	row := []string{q.Name}
	for _, n := range []int{q.Waiting, q.Scheduled, q.Processing, q.Dead, q.Held, q.Suspended} {
		if row = append(row, strconv.Itoa(n)); q.Uncounted {
			row[len(row)-1] = "?"
		}
	}
	oldest := ""
	if q.OldestSeconds > 0 {
		oldest = age(time.Duration(q.OldestSeconds * float64(time.Second)))
	}
	var reasons, messages []string
	for _, hold := range q.Holds {
		reasons, messages = append(reasons, hold.Reason), append(messages, hold.Message)
	}
	if withMessages {
		return append(row, oldest, strings.Join(messages, "; "))
	}
	return append(row, oldest, strings.Join(slices.Compact(reasons), ", "))
}

// drawHolds gives each message beside its queue's name, the faults first.
func drawHolds(queues []admin.Status, width int) string {
	held, indent := admin.HeldBack(queues), 0
	for _, q := range held {
		indent = max(indent, len(q.Name)+2)
	}
	var b strings.Builder
	for _, q := range held {
		name := q.Name
		for _, hold := range q.Holds {
			for _, line := range wrap(printable(hold.Message, ""), max(40, width-indent)) {
				fmt.Fprintf(&b, "%-*s%s\n", indent, name, line)
				name = ""
			}
		}
	}
	return b.String()
}

// wrap breaks a text at spaces, and indents every line but the first.
func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		switch last := len(lines) - 1; {
		case last < 0:
			lines = []string{word}
		case utf8.RuneCountInString(lines[last]+word) < width:
			lines[last] += " " + word
		default:
			lines = append(lines, "  "+word)
		}
	}
	return lines
}
