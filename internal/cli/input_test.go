package cli

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/job"
)

func readPayloads(t *testing.T, in io.Reader) (payloads []string, err error) {
	t.Helper()
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	addJobFlags(flags)
	d, err := newDraft(flags)
	require.NoError(t, err)
	err = d.eachJob(in, func(_ int, j *job.Job) error {
		payloads = append(payloads, string(j.Payload))
		return nil
	})
	return payloads, err
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"{\"a\": []}\n\"é\"\n",
		"{\"a\": []}\n\"é\"",
		"\ufeff{\"a\": []}\r\n\ufeff\"é\"\r\n",
		"\n  {\"a\": []}\t\n \r\n\"é\"\n\n",
	} {
		got, err := readPayloads(t, strings.NewReader(text))
		require.NoError(t, err)
		assert.Equal(t, []string{`{"a": []}`, `"é"`}, got, "%q", text)
	}
}

func TestBadLinesAreNamed(t *testing.T) {
	t.Parallel()
	for want, text := range map[string]string{
		"line 1 is UTF-16":    "\xff\xfe1\x00\n\x00",
		"line 2 is UTF-16":    "\n\x001",
		"line 2 is not UTF-8": "1\n\"caf\xe9\"\n",
		"line 3 is not JSON":  "1\n\n1,\"id\":2\n",
		"not a bare CR":       "1\r2\r",
		"nested more than":    strings.Repeat("[", 1001) + strings.Repeat("]", 1001),
		"line 2 is too long":  "1\n" + strings.Repeat("1", job.MaxSize+1<<20),
		"line 1 is too long":  strings.Repeat("1", job.MaxSize-10),
	} {
		_, err := readPayloads(t, strings.NewReader(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestLineCutByAReadErrorIsNoJob(t *testing.T) {
	t.Parallel()
	got, err := readPayloads(t, io.MultiReader(strings.NewReader("1\n23"), iotest.ErrReader(io.ErrClosedPipe)))
	require.ErrorIs(t, err, io.ErrClosedPipe)
	assert.Equal(t, []string{"1"}, got)
}

func TestPrintable(t *testing.T) {
	t.Parallel()
	assert.Equal(t, `é \x1b[2J\r\n\t\u009b\u007f\u202e\xff`, printable("é \x1b[2J\r\n\t\u009b\x7f\u202e\xff", ""))
	assert.Equal(t, "a\nb\\r", printable("a\nb\r", "\n"))
}
