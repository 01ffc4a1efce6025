package job

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const typical = `{"id":"docs:1798769188152","task":{"n":123456789012345678901234567890,"tags":[],"to":"ada@example.com"},"enqueued_at":1798769188.15,"attempts":0}`

var instant = time.UnixMilli(1798769188150).UTC()

// accepted maps an entry to its canonical form.
var accepted = map[string]string{
	`{}`:    `{}`,
	typical: `{"id":"docs:1798769188152","payload":{"n":123456789012345678901234567890,"tags":[],"to":"ada@example.com"},"enqueued_at":1798769188.15}`,

	`{"payload":{"b": "\ud800", "b": 1.0E+2, "a": "<é>"}}`:        `{"payload":{"b": "\ud800", "b": 1.0E+2, "a": "<é>"}}`,
	"\ufeff {\r\n\"payload\" : [ \"a b<\",\r\n\t{} ]\r\n}\r\n":    `{"payload":["a b<",{}]}`,
	`{"payload":null,"task":false,"id":null,"meta":[],"key":""}`:  `{"payload":false}`,
	`{"key":9007199254740993,"id":1.50,"queue":7}`:                `{"id":"1.50","queue":"7","key":"9007199254740993"}`,
	`{"\u0069d":"\ud83d\ude00\\ud800\/\u0000"}`:                   `{"id":"😀\\ud800/\u0000"}`,
	`{"meta":{"z":1,"a":true,"n":null,"s":"x"}}`:                  `{"meta":{"a":"true","s":"x","z":"1"}}`,
	`{"attempts":"2","max_attempts":3.0,"run_at":"1798769188"}`:   `{"run_at":1798769188,"max_attempts":3,"attempts":2}`,
	`{"max_attempts":9223372036854775807}`:                        `{"max_attempts":2147483647}`,
	`{"delay":-0.2,"timeout":"90","keep":604800}`:                 `{"timeout":"1m30s","keep":"7d"}`,
	`{"expires_at":0,"run_at":"0001-01-01T00:00:00Z"}`:            `{}`,
	`{"run_at":1798769188.1501}`:                                  `{"run_at":1798769188.151}`,
	`{"last_error":{"code":5}}`:                                   `{"last_error":"{\"code\":5}"}`,
	"{\"jobd\":{\"new\":[1,\n2],\"ref\":\"r\",\"b\":1},\"id\":1}": `{"id":"1","jobd":{"ref":"r","new":[1,2],"b":1}}`,
}

// refused maps an entry to a part of its error.
var refused = map[string]string{
	``:                           "empty",
	`null`:                       "not a JSON object",
	`[{}]`:                       "a list",
	`"{}"`:                       "encoded twice",
	"{\"payload\":\"\xff\"}":     "UTF-8",
	`{"payload":{"a":`:           "ends after 16 bytes",
	`{payload:1}`:                "byte 2: found 'p', expected a name in double quotes",
	`{"payload":1,}`:             "byte 14",
	`{"payload":[1,]}`:           "expected a value",
	`{"payload":NaN}`:            "expected a value",
	`{"payload":01}`:             "byte 13",
	`{"payload":1.}`:             "a digit",
	`{"payload":"\u12g4"}`:       "an escape",
	"{\"payload\":\"a\nb\"}":     "control character",
	`{}{}`:                       "one object for each job",
	`{"to":"ada"}`:               `unknown field "to": put job data under "payload"`,
	`{"raw":"{}"}`:               `unknown field "raw"`,
	`{"lock":"jobd:leader"}`:     `reserved`,
	`{"unique_for":"1h"}`:        `needs "unique"`,
	`{"payload":1,"task":2}`:     "two names for one field",
	`{"id":null,"\u0069d":2}`:    `"id" appears twice`,
	`{"id":"\ud800"}`:            `field "id": "\ud800" holds half`,
	`{"key":"\udc00\ud800"}`:     "surrogate",
	`{"meta":{"\ud800":"a"}}`:    "surrogate",
	`{"meta":{"a":"\ud800x"}}`:   "surrogate",
	`{"meta":{"a":1,"a":2}}`:     `"a" appears twice`,
	`{"meta":{"a":{}}}`:          `"a" holds a list or an object`,
	`{"meta":[1]}`:               "[1] is not an object",
	`{"type":true}`:              `field "type": true is not a name`,
	`{"queue":"a:b"}`:            `"a:b" is not a queue name`,
	`{"run_at":"tomorrow"}`:      `field "run_at": "tomorrow" is not a time`,
	`{"timeout":-1}`:             `field "timeout": "-1" is negative`,
	`{"max_attempts":0}`:         "1 or more",
	`{"attempts":1.5}`:           "1.5 is not a count",
	`{"jobd":1}`:                 "leave this field out",
	`{"jobd":{"ref":"a b"}}`:     `"a b" is not a ref`,
	`{"jobd":{"started":1}}`:     "true or false",
	`{ "jobd":{"claim":"t"} }`:   `"claim" marks`,
	`{"jobd":{"claim":"t"},"a"}`: "byte 5",
}

func TestParseAccepts(t *testing.T) {
	t.Parallel()
	for entry, want := range accepted {
		j, err := Parse([]byte(entry))
		require.NoError(t, err, entry)
		assert.Equal(t, want, string(j.Encode()))
	}
}

func TestParseRefuses(t *testing.T) {
	t.Parallel()
	for entry, want := range refused {
		_, err := Parse([]byte(entry))
		assert.ErrorContains(t, err, want, entry)
	}
}

func TestBounds(t *testing.T) {
	t.Parallel()
	nested := func(n int) string { return `{"payload":` + strings.Repeat("[", n) + strings.Repeat("]", n) + `}` }
	long := strings.Repeat("x", 1<<20)
	for entry, want := range map[string]string{
		nested(maxDepth + 1):                "nested more than 1000",
		nested(1 << 20):                     "nested more than 1000",
		`{"id":"` + long[:maxName+1] + `"}`: "shorten it to 1024",
		`{"meta":{"a":"` + long + `"}}`:     "16 KiB",
		`{"jobd":{"a":"` + long + `"}}`:     "16 KiB",
		`{"delay":"` + long + `"}`:          "not a duration",
		`{"` + long + `":1}`:                "unknown field",
	} {
		_, err := Parse([]byte(entry))
		require.ErrorContains(t, err, want)
		assert.Less(t, len(err.Error()), 200)
	}
	_, err := Parse([]byte(nested(maxDepth)))
	require.NoError(t, err)
}

func TestTheLargestJobSurvivesItsBookkeeping(t *testing.T) {
	t.Parallel()
	sized := func(n int) string { return `{"payload":"` + strings.Repeat("x", n-len(`{"payload":""}`)) + `"}` }
	_, _, err := Read([]byte(stamp("claim", "t", sized(MaxSize+1))))
	require.ErrorContains(t, err, "16777217 bytes is over the limit of 16 MiB")

	j, _, err := Read([]byte(stamp("claim", "t", sized(MaxSize))))
	require.NoError(t, err)
	worst := strings.Repeat("\x01", 1<<20)
	j.ID, j.Type, j.Key, j.LastError = worst[:maxName], worst[:maxName], worst[:maxName], worst+"cause"
	j.Meta = map[string]string{"": worst[:maxMeta-6]}
	j.unknown = []byte(`"a":` + strings.Repeat("1", maxUnknown-4))
	again, err := Parse(j.Encode())
	require.NoError(t, err)
	assert.True(t, bytes.Equal(j.Payload, again.Payload))
	assert.True(t, strings.HasSuffix(again.LastError, "cause"))
}

func TestRoundTrip(t *testing.T) {
	t.Parallel()
	r := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		alphabet := []rune("a1 \"\\/<&\x00\n\x7fé\u0085\u2028\ufffd😀")
		runes := make([]rune, r.IntN(6))
		for i := range runes {
			runes[i] = alphabet[r.IntN(len(alphabet))]
		}
		return string(runes)
	}
	at := func() time.Time { return maybe(r, time.UnixMilli(1+r.Int64N(lastMilli)).UTC()) }
	span := func() time.Duration { return time.Duration(r.Int64() >> r.IntN(80)) }
	number := func() int { return maybe(r, r.IntN(math.MaxInt32)) }
	for range 2000 {
		j := &Job{
			Payload: maybe(r, AppendString(nil, text())), ID: text(), Type: text(), Key: text(), Queue: maybe(r, "q.1"),
			Meta:  maybe(r, map[string]string{text(): text(), text(): text()}),
			RunAt: at(), Delay: span(), ExpiresAt: at(), ExpiresIn: span(), MaxAttempts: number(), Timeout: span(), Keep: span(),
			EnqueuedAt: at(), Attempts: number(), RetryAfter: at(), LastError: text(), LastErrorAt: at(), DeadLetteredAt: at(),
			Bookkeeping: Bookkeeping{
				Ref: maybe(r, "r-1"), LastTicket: text(), Started: maybe(r, true), Instances: Suspicion{Crashes: number()}, Reply: maybe(r, true),
				unknown: maybe(r, []byte(`"a":{"b":[]},"c":null`)),
			},
		}
		entry := j.Encode()
		require.True(t, json.Valid(entry), "%s", entry)
		got, err := Parse(entry)
		require.NoError(t, err, "%s", entry)
		require.Equal(t, j, got)
	}
}

func maybe[T any](r *rand.Rand, v T) (zero T) {
	if r.IntN(2) == 0 {
		return zero
	}
	return v
}

func TestAppendString(t *testing.T) {
	t.Parallel()
	assert.Equal(t, `x"<é>\"\\\n\u0001\u2028`+"\ufffd\"", string(AppendString([]byte("x"), "<é>\"\\\n\x01\u2028\xff")))
}

func TestCheckQueueName(t *testing.T) {
	t.Parallel()
	require.NoError(t, CheckQueueName("Emails_v2.eu-1"))
	for _, name := range []string{"", "a b", "a:b", "{a}", "a*", "é", "@", "[", "a\n", strings.Repeat("a", 129)} {
		assert.ErrorContains(t, CheckQueueName(name), "not a queue name", name)
	}
}

func FuzzParse(f *testing.F) {
	for _, table := range []map[string]string{accepted, refused} {
		for entry := range table {
			f.Add([]byte(entry))
			f.Add(Malformed([]byte(entry), "r", errors.New("bad"), instant))
		}
	}
	f.Fuzz(func(t *testing.T, entry []byte) {
		before := bytes.Clone(entry)
		raw, _ := Unstamp(entry)
		back, _ := Unstamp([]byte(stamp("claim", "b", stamp("lost", "a", string(raw)))))
		require.Equal(t, string(raw), string(back))

		s := scanner{data: entry}
		s.space()
		if err := s.value(0); !errors.Is(err, errTooDeep) {
			s.space()
			require.Equal(t, json.Valid(entry), err == nil && s.pos == len(entry))
		}

		if j, err := Parse(entry); err != nil {
			dead := Malformed(entry, "r", err, instant)
			require.True(t, json.Valid(dead))
			require.Equal(t, string(Describe(entry).Raw), string(Describe(dead).Raw))
		} else {
			again, err := Parse(j.Encode())
			require.NoError(t, err)
			require.Equal(t, j, again)
			require.Equal(t, cmp.Or(j.Queue, "default"), QueueOf(entry))
		}
		require.Equal(t, before, entry)
	})
}

func BenchmarkParse(b *testing.B) {
	entry := []byte(typical)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse(entry); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkReadStamped(b *testing.B) {
	entry := []byte(stamp("claim", "host-1.42.7", typical))
	b.ReportAllocs()
	for b.Loop() {
		if _, _, err := Read(entry); err != nil {
			b.Fatal(err)
		}
	}
}
