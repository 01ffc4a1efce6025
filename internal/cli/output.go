package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
	"unicode"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"jobd/internal/job"
	"jobd/internal/logging"
	"jobd/internal/plaintext"
)

// printable spells out whatever could drive a terminal or reorder its text, except
// for the characters in keep. All text from a job passes through here on its way to a person.
func printable(s, keep string) string { return plaintext.Escape(s, keep) }

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

var stdoutIsTerminal = sync.OnceValue(func() bool { return isTerminal(os.Stdout) })

// warnf writes a message to stderr.
func warnf(format string, args ...any) {
	printMessage(zap.WarnLevel, fmt.Sprintf(format, args...))
}

func printMessage(level zapcore.Level, message string) {
	logging.Print(level, "jobd: "+printable(message, "\n\t"))
}

// printf writes a line to stdout.
func printf(format string, args ...any) error {
	_, err := fmt.Println(printable(fmt.Sprintf(format, args...), "\n\t"))
	return err
}

// printJSON writes v on one line. A json.RawMessage in it keeps its tokens.
func printJSON(v any) error {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	return printData(b.String())
}

// printData writes exact bytes to a program, and safe ones to a terminal.
func printData(s string) error {
	if stdoutIsTerminal() {
		s = printable(s, "\n\t")
	}
	_, err := io.WriteString(os.Stdout, s)
	return err
}

// table is rows of cells under a heading, which is the first row.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// or returns the table with its columns aligned, or the given line if it has no rows.
// An empty cell is a dash, so that columns can be counted.
func (t *table) or(empty string) string {
	if len(*t) == 1 {
		return empty + "\n"
	}
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range *t {
		for i, cell := range row {
			if row[i] = printable(cell, ""); cell == "" {
				row[i] = "-"
			}
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // a Builder takes every write
	return b.String()
}

// age writes a duration no more finely than a person needs it.
func age(d time.Duration) string {
	unit := time.Second
	switch {
	case d >= 24*time.Hour:
		unit = time.Hour
	case d >= time.Hour:
		unit = time.Minute
	}
	return job.FormatDuration(max(0, d).Truncate(unit))
}

// shellWord quotes s, if it needs that, for a command that the user may paste.
func shellWord(s string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
