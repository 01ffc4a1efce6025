package logging

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/coreos/go-systemd/v22/journal"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"jobd/internal/plaintext"
)

// Format is a value of the setting log_format.
type Format string

// The formats.
const (
	// Auto is Text on a terminal, Journal where stderr is the journal, and JSON elsewhere.
	Auto Format = "auto"
	JSON Format = "json"
	Text Format = "text"
	// Journal is Text with a priority in place of the time and the level.
	Journal Format = "journal"
)

// FormatNames lists the formats for a message.
const FormatNames = "auto, json, text or journal"

// ParseFormat reports whether the text names a format.
func ParseFormat(text string) (Format, bool) {
	f := Format(strings.ToLower(strings.TrimSpace(text)))
	return f, f == Auto || f == JSON || f == Text || f == Journal
}

// stderrIsJournal compares stderr with JOURNAL_STREAM, which a process also inherits when its stderr has been redirected.
var stderrIsJournal = sync.OnceValue(func() bool {
	is, err := journal.StderrIsJournalStream()
	return is && err == nil
})

func stderrEncoder(format Format) encoder {
	terminal := term.IsTerminal(int(os.Stderr.Fd()))
	switch {
	case format != Auto:
	case terminal:
		format = Text
	case stderrIsJournal():
		format = Journal
	default:
		format = JSON
	}
	e := encoder{format: format, timeLayout: fullTime, priorities: format == Journal || stderrIsJournal()}
	if terminal {
		e.timeLayout = "15:04:05.000"
	}
	return e
}

// priority is the prefix from which the journal takes a line's priority, and which it then removes. See sd-daemon(3).
func priority(level zapcore.Level) string {
	switch level {
	case zap.DebugLevel:
		return "<7>"
	case zap.InfoLevel:
		return "<6>"
	case zap.WarnLevel:
		return "<4>"
	}
	return "<3>"
}

// Print writes a command's message to stderr at once. In the journal each of its lines has the level's priority.
func Print(level zapcore.Level, message string) {
	if stderrIsJournal() {
		var lines []string
		for line := range strings.SplitSeq(message, "\n") {
			lines = append(lines, priority(level)+plaintext.ClipBytes(line, maxLine))
		}
		message = strings.Join(lines, "\n")
	}
	fmt.Fprintln(os.Stderr, message)
}
