package logging

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"jobd/internal/plaintext"
)

const (
	fullTime = "2006-01-02T15:04:05.000Z07:00"
	// maxLine is well below the 48 KiB at which the journal breaks a line, and would take the rest for a new one.
	maxLine = 32 << 10
	// maxShortValue bounds each text in a line of JSON that would be over maxLine.
	maxShortValue = 512
	// printedField holds what a handler has printed. Text shows it last and without quotes, so that a traceback reads as usual.
	printedField = "line"
	// maxPrintedLines is how many lines of the log that field may become. The last has the rest, with its newlines spelled out.
	maxPrintedLines = 100
)

// encoder turns an entry into whole lines. Each starts with jobd's own text, and has no control character but a tab.
type encoder struct {
	format     Format
	timeLayout string // of Text
	priorities bool
}

var jsonEncoder = zapcore.NewJSONEncoder(zapcore.EncoderConfig{
	TimeKey: "time", LevelKey: "level", MessageKey: "msg",
	EncodeLevel:    zapcore.LowercaseLevelEncoder,
	EncodeTime:     zapcore.TimeEncoderOfLayout(fullTime),
	EncodeDuration: func(d time.Duration, to zapcore.PrimitiveArrayEncoder) { to.AppendString(rounded(d)) },
})

func (enc encoder) encode(e zapcore.Entry, fields []zap.Field) string {
	prefix := ""
	if enc.priorities {
		prefix = priority(e.Level)
	}
	switch enc.format {
	case JSON:
		return prefix + encodeJSON(e, fields)
	case Text:
		prefix += fmt.Sprintf("%s %-5s ", e.Time.Format(enc.timeLayout), e.Level.CapitalString())
	}
	return encodeText(prefix+e.Message, fields)
}

func encodeJSON(e zapcore.Entry, fields []zap.Field) string {
	encode := func() string {
		line, _ := jsonEncoder.EncodeEntry(e, fields) // It puts a field's error in the line.
		defer line.Free()
		return plaintext.Escape(line.String(), "\n")
	}
	if line := encode(); len(line) <= maxLine {
		return line
	}
	e.Message = plaintext.ClipBytes(e.Message, maxShortValue)
	for i, f := range fields {
		if text := valueOf(f); len(text) > maxShortValue {
			fields[i] = zap.String(f.Key, plaintext.ClipBytes(text, maxShortValue))
		}
	}
	return encode()
}

func encodeText(head string, fields []zap.Field) string {
	var printed []string
	for _, f := range fields {
		switch text := valueOf(f); {
		case f.Type == zapcore.SkipType:
		case f.Key == printedField:
			printed = strings.SplitN(text, "\n", maxPrintedLines)
		case text == "" || strings.ContainsAny(text, ` "=|\`) || plaintext.Escape(text, "") != text:
			head += " " + f.Key + "=" + strconv.Quote(text)
		default:
			head += " " + f.Key + "=" + text
		}
	}
	if head = plaintext.Escape(head, ""); printed == nil {
		return plaintext.ClipBytes(head, maxLine) + "\n"
	}
	var lines strings.Builder
	head = plaintext.ClipBytes(head, bytesPerLine)
	for _, line := range printed {
		lines.WriteString(plaintext.ClipBytes(head+" | "+plaintext.Escape(line, "\t"), maxLine) + "\n")
	}
	return lines.String()
}

func valueOf(f zap.Field) string {
	switch f.Type {
	case zapcore.StringType:
		return f.String
	case zapcore.DurationType:
		return rounded(time.Duration(f.Integer))
	}
	values := zapcore.NewMapObjectEncoder()
	f.AddTo(values)
	if t, ok := values.Fields[f.Key].(time.Time); ok {
		return t.Format(fullTime)
	}
	return fmt.Sprint(values.Fields[f.Key])
}

func rounded(d time.Duration) string {
	if d.Abs() > time.Millisecond {
		d = d.Round(time.Millisecond)
	}
	return d.String()
}
