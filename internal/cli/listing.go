package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/job"
	"jobd/internal/plaintext"
	"jobd/internal/queue"
	"jobd/internal/queue/inspect"
)

// screenful is where a table stops unless the user says how much to list.
const screenful = 50

var errScreenful = errors.New("the table is full")

// listing makes cmd print the selection.
func (s *selection) listing(cmd *cobra.Command, show func(context.Context, *queue.Queue) error) *cobra.Command {
	s.bind(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := s.check(cmd, args[1:]); err != nil {
			return err
		}
		return s.run(cmd, args[0], show)
	}
	return cmd
}

func (s *selection) list(ctx context.Context, q *queue.Queue) error {
	if s.json {
		return s.printJSON(ctx, q)
	}
	_, err := s.printTable(ctx, q, !s.all && s.filter.Limit == 0 && len(s.filter.IDs) == 0, false)
	return err
}

// jsonList streams an array with one element on each line.
type jsonList struct {
	line []byte // nil until there is an element
}

func (l *jsonList) print(appendElement func([]byte) []byte) error {
	before := ",\n"
	if l.line == nil {
		before = "[\n"
	}
	l.line = appendElement(append(l.line[:0], before...))
	return printData(string(l.line))
}

func (l *jsonList) end() error {
	if l.line == nil {
		return printData("[]\n")
	}
	return printData("\n]\n")
}

func (s *selection) printJSON(ctx context.Context, q *queue.Queue) error {
	var list jsonList
	err := s.each(ctx, q, func(j admin.Job) error {
		if stdoutIsTerminal() { // the line is left open, and a count would overwrite it
			s.progress.clear()
			s.progress.muted = true
		}
		p, err := admin.ReadProgress(ctx, q, j)
		if err != nil {
			return err
		}
		return list.print(func(b []byte) []byte { return admin.AppendJSON(b, j, p) })
	})
	if err != nil {
		return err
	}
	return list.end()
}

// printTable lists the selection, or if brief its first screenful, and returns the
// number of matches. Only if counting does it look past the rows that it shows.
func (s *selection) printTable(ctx context.Context, q *queue.Queue, brief, counting bool) (n int, err error) {
	rows := table{{"ID", "STATE", "TYPE", "KEY", "PRIORITY", "DEBOUNCE", "ATTEMPTS", "WHEN", "DETAIL", "PAYLOAD", "ERROR"}}
	if s.dead() {
		rows = table{{"ID", "TYPE", "KEY", "PRIORITY", "DEBOUNCE", "ATTEMPTS", "DIED", "DETAIL", "PAYLOAD", "ERROR"}}
	}
	err = s.each(ctx, q, func(j admin.Job) error {
		if n++; brief && n > screenful {
			if counting {
				return nil
			}
			return errScreenful
		}
		p, err := admin.ReadProgress(ctx, q, j)
		if err != nil {
			return err
		}
		cells := []string{label(j), string(j.State)}
		if s.dead() {
			cells = cells[:1]
		}
		rows.add(append(cells, plaintext.Clip(j.Job.Type, 24), plaintext.Clip(j.Job.Key, 24), priority(j.Job), plaintext.Clip(j.Job.Debounce, 24), strconv.Itoa(j.Job.Attempts),
			relative(moment(j), q.Now()), detail(p, admin.Detail(j, p)), plaintext.Clip(string(content(j)), 32), gist(j.Job.LastError))...)
		return nil
	})
	if err != nil && !errors.Is(err, errScreenful) {
		return 0, err
	}
	if order := "first"; brief && n > screenful {
		if s.dead() || slices.Equal(s.states, admin.Succeeded) {
			order = "newest"
		}
		defer warnf("these are the %s %d; a list with --all or --limit has more", order, screenful)
	}
	rows = rows.withoutEmpty("PRIORITY").withoutEmpty("DEBOUNCE").withoutEmpty("DETAIL")
	return n, printData(rows.or(s.none(q)))
}

// withoutEmpty leaves out a column if no row has a value in it.
func (t table) withoutEmpty(heading string) table {
	column := slices.Index(t[0], heading)
	if slices.ContainsFunc(t[1:], func(row []string) bool { return row[column] != "" }) {
		return t
	}
	for i := range t {
		t[i] = slices.Delete(t[i], column, column+1)
	}
	return t
}

// priority is empty for the default.
func priority(j *job.Job) string {
	if j.Priority == 0 {
		return ""
	}
	return strconv.Itoa(j.Priority)
}

func (s *selection) none(q *queue.Queue) string {
	if s.filter.Empty() && slices.Equal(s.states, admin.Succeeded) {
		return "No succeeded jobs of " + q.Name() + " are kept. With a setting such as `keep: 7d`, a queue keeps a record of each."
	}
	if s.filter.Empty() {
		return "No " + s.noun() + "s in " + q.Name() + "."
	}
	return "No " + s.noun() + "s in " + q.Name() + " match."
}

// label is a name by which a command can select the job.
func label(j admin.Job) string {
	if name := j.Job.Name(); name != "" && len(name) <= 80 {
		return name
	}
	return j.Handle()
}

func content(j admin.Job) []byte {
	if j.Malformed {
		return j.Raw
	}
	return j.Job.Payload
}

// moment is when a job died, succeeded, started, is due or was enqueued. It may be unknown.
func moment(j admin.Job) time.Time {
	switch {
	case j.State == inspect.StateDead:
		return j.Job.DeadLetteredAt
	case j.Record != nil:
		return j.Record.Finished()
	}
	return cmp.Or(j.StartedAt(), j.Due, j.Job.EnqueuedAt)
}

func relative(t, now time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.Sub(now) >= time.Second/2: // Less than this is the error of reading Redis's clock.
		return "in " + age(max(t.Sub(now), time.Second))
	}
	return age(now.Sub(t)) + " ago"
}

// gist fits an error in a cell. It keeps both ends, since a stack trace has its cause at one of them.
func gist(message string) string {
	const half = 50
	text := []rune(strings.Join(strings.Fields(message), " "))
	if len(text) <= 2*half {
		return string(text)
	}
	return string(text[:half]) + "…" + string(text[len(text)-half:])
}
