package job

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseDuration(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "7d": 7 * day, "1d12h": 36 * time.Hour,
		"1.5d": 36 * time.Hour, "1.5": 1500 * time.Millisecond, "0": 0, "-0": 0, "\t10m\n": 10 * time.Minute,
		"250ms": 250 * time.Millisecond, "1e3": 1000 * time.Second, "1e-05": 10 * time.Microsecond,
		"9223372036.854775807": math.MaxInt64,
	} {
		got, err := ParseDuration(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{
		"", "d", ".", "-", "-1", "-5m", "--5m", "1d-1h", "1d5", "1h1d", "soon", "10 minutes", "1,5", "NaN", "Inf", "0x10",
		"1e400", "1e99999", "106752d", "106751d24h", "9223372036.854775808", strings.Repeat("9", 30),
	} {
		_, err := ParseDuration(text)
		assert.ErrorContains(t, err, `"`+text+`"`)
	}
}

func TestFormatDuration(t *testing.T) {
	t.Parallel()
	for want, d := range map[string]time.Duration{
		"0s": 0, "1m30s": 90 * time.Second, "1h": time.Hour, "1d12h": 36 * time.Hour,
		"1.5s": 1500 * time.Millisecond, "7d5ms": 7*day + 5*time.Millisecond,
	} {
		assert.Equal(t, want, FormatDuration(d))
	}
}

func TestParseTime(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"1798769188.15", "1798769188150", "1.79876918815E9", "1.79876918815e+12", "2027-01-01T02:06:28.15Z",
		"2027-01-01T03:06:28.150+01:00", "2027-01-01 02:06:28.150000+00:00", "2027-01-01t02:06:28.15z",
		"2027-01-01T03:06:28.15+0100",
	} {
		got, err := ParseTime(text)
		require.NoError(t, err, text)
		assert.Equal(t, time.UnixMilli(1798769188150).UTC(), got, text)
	}
	for text, year := range map[string]int{"99999999999": 5138, "100000000000": 1973, "253402300799999": 9999} {
		got, err := ParseTime(text)
		require.NoError(t, err, text)
		assert.Equal(t, year, got.Year(), text)
	}
	for _, text := range []string{
		"", "now", "-1", "2027-01-01", "2027-01-01T02:06:28", "1969-12-31T23:59:59Z", "9999-12-31T23:59:59-01:00",
		"253402300800000", "1798769188150000", "1e400",
	} {
		_, err := ParseTime(text)
		assert.ErrorContains(t, err, `"`+text+`"`)
	}
}

func TestAppendTime(t *testing.T) {
	t.Parallel()
	for want, at := range map[string]time.Time{
		"1798769180":      time.Unix(1798769180, 0),
		"1798769188.15":   time.Unix(1798769188, 150e6),
		"1798769188.001":  time.Unix(1798769188, 1),
		"1798769190":      time.Unix(1798769189, 999000001),
		"100000000000000": time.Unix(MillisFrom, 0),
		"253402300799999": time.Date(10200, 1, 1, 0, 0, 0, 0, time.UTC),
	} {
		assert.Equal(t, want, string(AppendTime(nil, at)))
	}
}

func TestBackoff(t *testing.T) {
	t.Parallel()
	b := Backoff{Base: 2 * time.Second, Max: time.Hour}
	for failures, want := range map[int]time.Duration{
		0: 2 * time.Second, 1: 2 * time.Second, 2: 4 * time.Second, 11: 2048 * time.Second,
		12: time.Hour, 64: time.Hour, math.MaxInt: time.Hour,
	} {
		assert.Equal(t, want, b.Delay(failures, 0), failures)
		assert.Equal(t, want+want/8, b.Delay(failures, 0.5), failures)
	}
	assert.Equal(t, time.Duration(math.MaxInt64), Backoff{Base: time.Hour, Max: math.MaxInt64}.Delay(99, 0.99))
	assert.Zero(t, Backoff{Max: time.Hour}.Delay(99, 0.5))
}
