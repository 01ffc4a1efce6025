package handler

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestValue(t *testing.T) {
	for output, want := range map[string]string{
		"": `null`, "\n": `""`, "done\n": `"done"`, "a\n\n": `"a\n"`, "a\r\n": `"a"`, "1 2": `"1 2"`, "007": `"007"`,
		"{\n \"z\": 123456789012345678901234567890, \"s\": \"\\ud800 <\"\n}\n": `{"z":123456789012345678901234567890,"s":"\ud800 <"}`,
	} {
		assert.Equal(t, want, string(Result{Output: []byte(output)}.Value()))
	}
	assert.Equal(t, `"123"`, string(Result{Output: []byte("123"), Cut: true}.Value()))
	assert.JSONEq(t, `"\"\ufffd\""`, string(Result{Output: []byte("\"\xff\"")}.Value()))
}

func TestFailureKeepsTheEndAsValidText(t *testing.T) {
	for _, unit := range []string{"a", "€", "a\xff"} {
		got := Failure(Failed, "exit status 1", ReadError(strings.NewReader(strings.Repeat(unit, 100_000)+"end\n"))).Error
		assert.True(t, utf8.ValidString(got))
		assert.LessOrEqual(t, len(got), MaxError)
		assert.Greater(t, len(got), MaxError-4)
		assert.Regexp(t, `^exit status 1: .*end$`, got)
	}
}
