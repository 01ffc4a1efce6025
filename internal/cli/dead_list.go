package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/queue"
)

// screenful is where a table stops unless the user says how much to list.
const screenful = 50

var errScreenful = errors.New("the table is full")

func newDeadList(g *globals) *cobra.Command {
	s := &selection{globals: g}
	cmd := &cobra.Command{
		Use:   "list QUEUE [ID...]",
		Short: "List dead jobs, newest first",
		Long:  "List dead jobs, newest first. An ID is a job's id or ref. --json gives whole errors and payloads.",
		Example: `  jobd dead list emails
  jobd dead list emails --since 2h --error timeout
  jobd dead list emails order-17 --json`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := s.check(cmd, args[1:]); err != nil {
				return err
			}
			return s.run(cmd, args[0], func(q *queue.Queue) error {
				if g.json {
					return s.printJSON(cmd.Context(), q)
				}
				_, err := s.printTable(cmd.Context(), q, !s.all && s.filter.Limit == 0 && len(args) == 1)
				return err
			})
		},
	}
	s.bind(cmd)
	return cmd
}

// printJSON streams an array with one job on each line.
func (s *selection) printJSON(ctx context.Context, q *queue.Queue) error {
	before, end := "[\n", "[]\n"
	var b []byte
	err := admin.List(ctx, q, onlyDead, s.filter, func(sum admin.Job) error {
		s.found(sum)
		b = admin.AppendJSON(append(b[:0], before...), sum)
		before, end = ",\n", "\n]\n"
		return printData(string(b))
	})
	if err != nil {
		return err
	}
	return printData(end)
}

// printTable lists the selection, or if brief its first screenful, and returns the number of rows.
func (s *selection) printTable(ctx context.Context, q *queue.Queue, brief bool) (int, error) {
	rows := table{{"ID", "TYPE", "KEY", "ATTEMPTS", "DIED", "PAYLOAD", "ERROR"}}
	err := admin.List(ctx, q, onlyDead, s.filter, func(sum admin.Job) error {
		if brief && len(rows) > screenful {
			return errScreenful
		}
		s.found(sum)
		j, died, data := sum.Job, "", sum.Job.Payload
		if !j.DeadLetteredAt.IsZero() {
			died = age(q.Now().Sub(j.DeadLetteredAt)) + " ago"
		}
		if sum.Malformed {
			data = sum.Raw
		}
		rows.add(j.Name(), clip(j.Type, 24), clip(j.Key, 24), strconv.Itoa(j.Attempts), died, clip(string(data), 32), gist(j.LastError))
		return nil
	})
	if errors.Is(err, errScreenful) {
		defer warnf("these are the newest %d; --all or --limit lists more", screenful)
	} else if err != nil {
		return 0, err
	}
	empty := "No dead jobs in " + q.Name() + " match."
	if s.filter.Empty() {
		empty = "No dead jobs in " + q.Name() + "."
	}
	return len(rows) - 1, printData(rows.or(empty))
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
