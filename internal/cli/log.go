package cli

import (
	"io"
	"os"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// Of the lines with one message in one second, the log keeps the first logBurst
// and then one in logThinning.
const (
	logBurst    = 50
	logThinning = 1000
)

// newLogger logs to stderr: for people on a terminal, and otherwise as JSON.
func newLogger(levelName string, forceJSON bool) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(levelName)
	if err != nil {
		return nil, usageError{err}
	}
	format := zapcore.EncoderConfig{
		TimeKey:        "time",
		LevelKey:       "level",
		NameKey:        "logger",
		MessageKey:     "msg",
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeTime:     zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00"),
		EncodeDuration: encodeDuration,
	}
	encoder := zapcore.NewJSONEncoder(format)
	var out io.Writer = os.Stderr
	if isTerminal(os.Stderr) {
		out = terminalWriter{os.Stderr}
		if !forceJSON {
			format.EncodeLevel = zapcore.CapitalLevelEncoder
			format.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05.000")
			format.ConsoleSeparator = "  "
			encoder = zapcore.NewConsoleEncoder(format)
		}
	}
	core := zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(out)), level)
	return zap.New(zapcore.NewSamplerWithOptions(core, time.Second, logBurst, logThinning)), nil
}

func encodeDuration(d time.Duration, enc zapcore.PrimitiveArrayEncoder) {
	if d.Abs() > time.Millisecond {
		d = d.Round(time.Millisecond)
	}
	enc.AppendString(d.String())
}

// terminalWriter escapes the control characters that zap lets through.
type terminalWriter struct{ io.Writer }

func (w terminalWriter) Write(line []byte) (int, error) {
	if _, err := io.WriteString(w.Writer, printable(string(line), "\n")); err != nil {
		return 0, err
	}
	return len(line), nil
}
