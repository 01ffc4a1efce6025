package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"jobd/internal/admin"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/store"
)

func newSignal(g *globals) *cobra.Command {
	return &cobra.Command{
		Use:   "signal QUEUE ID NAME [VALUE]",
		Short: "Resume the jobs that wait for a signal",
		Long: "Resume the jobs with this id or ref that wait for the signal NAME. If none does yet, the signal is kept for 7 days.\n" +
			"VALUE is any JSON value, and reaches the handler as written; - reads it from stdin.",
		Example: `  jobd signal orders order-17 approved
  jobd signal orders order-17 approved '{"by":"ada"}'`,
		Args: cobra.MatchAll(queueArgs(3), func(_ *cobra.Command, args []string) error {
			if len(args) < 3 || args[1] == "" || args[2] == "" {
				return errors.New("give a job's id or ref, and the signal's name")
			}
			return nil
		}),
		ValidArgsFunction: g.completeQueue,
		RunE:              g.sendSignal,
	}
}

func readSignal(args []string) (*job.Job, error) {
	value := []byte("null")
	var err error
	switch {
	case len(args) < 4:
	case args[3] == "":
		return nil, usagef("the value is empty: give a JSON value, or leave it out")
	case args[3] == "-":
		if value, err = io.ReadAll(io.LimitReader(os.Stdin, job.MaxSize)); err != nil {
			return nil, fmt.Errorf("read the value from stdin: %w", err)
		}
	default:
		value = []byte(args[3])
	}
	entry, err := admin.NewSignal(args[1], args[2], value)
	if errors.Is(err, admin.ErrNotJSON) {
		command := fmt.Sprintf("jobd signal %s %s %s", args[0], shellWord(args[1]), shellWord(args[2]))
		return nil, usagef("%w\n%s", err, quotingHint(command, string(value)))
	}
	if err != nil {
		return nil, usageError{err}
	}
	return entry, nil
}

func (g *globals) sendSignal(cmd *cobra.Command, args []string) error {
	entry, err := readSignal(args)
	if err != nil {
		return err
	}
	db, _, err := g.connect(cmd)
	if err != nil {
		return err
	}
	defer db.Close()
	q := queue.New(db, args[0])
	switch err := q.Enqueue(cmd.Context(), entry); {
	case errors.Is(err, store.ErrUnreplicated):
		return fmt.Errorf("the signal is in %s and will be delivered, but it is %w", q.Name(), err)
	case err != nil:
		return fmt.Errorf("send the signal on %s: %w", q.Name(), err)
	}
	warnIfFutile(cmd.Context(), db, q.Name(), *entry)
	if g.json {
		return printJSON(map[string]string{"queue": q.Name(), "id": entry.ID, "ref": entry.Ref, "signal": entry.Signal})
	}
	return printf("Sent the signal %q to %s on %s.", entry.Signal, printable(entry.ID, ""), q.Name())
}
