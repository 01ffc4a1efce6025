package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// printable spells out whatever could drive a terminal or reorder its text, except
// for the characters in keep. All text from a job passes through here on its way to a person.
func printable(s, keep string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		char := s[:size]
		s = s[size:]
		unsafe := r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
		if unsafe && !strings.Contains(keep, char) {
			char = strings.Trim(strconv.QuoteToASCII(char), `"`)
		}
		b.WriteString(char)
	}
	return b.String()
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// warnf writes a message to stderr.
func warnf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "jobd:", printable(fmt.Sprintf(format, args...), "\n\t"))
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
	if isTerminal(os.Stdout) {
		s = printable(s, "\n\t")
	}
	_, err := io.WriteString(os.Stdout, s)
	return err
}

// table is rows of cells under a heading, which is the first row.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// print aligns the columns. An empty cell is a dash, so that columns can be counted.
func (t *table) print() error {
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
	if err := w.Flush(); err != nil {
		return err
	}
	return printData(b.String())
}

// clip keeps the first n characters of s.
func clip(s string, n int) string {
	for i := range s {
		if n--; n < 0 {
			return s[:i] + "…"
		}
	}
	return s
}

// count gives "1 job" or "2 jobs".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
