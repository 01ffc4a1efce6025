package handler

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"jobd/internal/job"
)

// Value is the result as one line of JSON. Output that is JSON keeps its bytes
// but for white space, other or cut output becomes a string, and none is null.
func (r Result) Value() []byte {
	if len(r.Output) == 0 {
		return []byte("null")
	}
	text := r.Output
	if !r.Cut {
		if compact, ok := job.Compact(text); ok && utf8.Valid(compact) {
			return slices.Clip(compact)
		}
		if line, ok := bytes.CutSuffix(text, []byte("\n")); ok {
			text = bytes.TrimSuffix(line, []byte("\r"))
		}
	}
	return job.AppendString(nil, strings.ToValidUTF8(string(text), "\uFFFD"))
}

// Success is the result for an output of any length.
func Success(output []byte) Result {
	return Result{Status: Succeeded, Output: output[:min(len(output), MaxResult)], Cut: len(output) > MaxResult}
}

// Failure is the result whose error is the summary and as much of the detail's
// end as fits. Either may be empty.
func Failure(status Status, summary, detail string) Result {
	summary, detail = lastText(summary, MaxError/2), strings.TrimSpace(detail)
	if summary != "" && detail != "" {
		summary += ": "
	}
	return Result{Status: status, Error: summary + strings.Clone(lastText(detail, MaxError-len(summary)))}
}

// lastText is the end of s as valid UTF-8 of at most limit bytes.
func lastText(s string, limit int) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	return strings.ToValidUTF8(s[max(0, len(s)-limit):], "")
}

// ReadResult reads r to its end, and keeps enough for Success to tell a cut output.
func ReadResult(r io.Reader) ([]byte, error) {
	output, err := io.ReadAll(io.LimitReader(r, MaxResult+1))
	if len(output) > MaxResult {
		_, err = io.Copy(io.Discard, r)
	}
	return output, err
}

// ReadError reads r to its end, and keeps the last MaxError bytes.
func ReadError(r io.Reader) string {
	var tail Tail
	_, _ = io.Copy(&tail, r) // What came before an error is all there is to tell.
	return tail.String()
}
