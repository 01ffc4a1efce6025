package api

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/config"
)

const yearly = `{"schedule":"@yearly","queue":"q"}`

func (s *site) addToFile(name string) {
	e, err := config.ParseSchedule(name, []byte(yearly))
	require.NoError(s.t, err)
	s.file = append(s.file, e)
}

func TestAScheduleIsSetShownRunAndDeleted(t *testing.T) {
	s := newSite(t)
	const payload = `{"z":1.10,"a":"<\u00e9>"}`
	const settings = `{"schedule":"0 9 * * mon","timezone":"Asia/Tokyo","queue":"q","job":{"expires_in":"1h","payload":` + payload + `}}`
	created := s.do(201, "PUT /cron/acme", settings)
	assert.Contains(t, created.Get("next").Str, "T09:00:00+09:00")
	assert.Contains(t, created.Get("warning").Str, `no running instance serves queue "q"`)
	assert.Equal(t, "unchanged", s.do(200, "PUT /cron/acme", settings).Get("change").Str)

	shown := s.do(200, "GET /cron/acme", "")
	assert.Equal(t, payload, shown.Get("job.payload").Raw) //nolint:testifylint // the bytes matter
	assert.Equal(t, `["redis",false,"skip"]`, shown.Get("[source,served,overlap]").Raw)
	assert.Equal(t, "unchanged", s.do(200, "PUT /cron/acme", shown.Get("{schedule,timezone,queue,overlap,job}").Raw).Get("change").Str)
	s.do(201, "POST /cron/acme/run", "")
	assert.Contains(t, s.redis.Client.LIndex(t.Context(), "queue:q", 0).Val(), payload)

	assert.Equal(t, "changed", s.do(200, "PUT /cron/acme", yearly).Get("change").Str)
	assert.Equal(t, "{}", s.do(200, "GET /cron/acme", "").Get("job").Raw)
	s.do(200, "DELETE /cron/acme", "")
	s.do(404, "DELETE /cron/acme", "")
	s.do(404, "GET /cron/acme", "")
}

func TestWhatAScheduleCannotBe(t *testing.T) {
	s := newSite(t)
	s.do(201, "PUT /cron/both", yearly)
	s.addToFile("both")
	assert.Equal(t, "read_only", s.do(409, "PUT /cron/both", yearly).Get("code").Str)
	assert.Contains(t, s.do(200, "DELETE /cron/both", "").Get("warning").Str, "goes on ticking")
	assert.Equal(t, "read_only", s.do(409, "DELETE /cron/both", "").Get("code").Str)
	assert.Equal(t, "file", s.do(200, "GET /cron/both", "").Get("source").Str)

	assert.Contains(t, s.do(400, "PUT /cron/n", `{"schedule":"@daily","command":"true"}`).Get("error").Str, "cannot have")
	s.do(400, "PUT /cron/n", "")
	s.do(400, "PUT /cron/a%20b", yearly)
	s.do(400, "DELETE /cron/a%20b", "")
	s.do(413, "PUT /cron/n", yearly+strings.Repeat(" ", 256<<10))
	assert.EqualValues(t, 1, s.do(200, "GET /cron", "").Get("total").Int())
}

func TestCronPagesHaveEachEntryOnce(t *testing.T) {
	s := newSite(t)
	s.addToFile("x-file")
	s.addToFile("y-file")
	want := []string{"x-file", "y-file"}
	for i := range 5 {
		want = append(want, fmt.Sprint("Stored-", i))
		s.do(201, "PUT /cron/"+want[i+2], yearly)
	}
	for limit := 1; limit <= len(want)+1; limit++ {
		var got []string
		for after := ""; ; {
			page := s.do(200, fmt.Sprint("GET /cron?limit=", limit, after), "")
			require.Len(t, page.Get("cron").Array(), min(limit, len(want)-len(got)))
			for _, name := range page.Get("cron.#.name").Array() {
				got = append(got, name.Str)
			}
			if after = "&after=" + page.Get("next").Str; !page.Get("next").Exists() {
				break
			}
		}
		require.Equal(t, want, got)
	}
	assert.Equal(t, `["Stored-3"]`, s.do(200, "GET /cron?search=stored-3", "").Get("cron.#.name").Raw)
	assert.Equal(t, `["y-file"]`, s.do(200, "GET /cron?search=Y-", "").Get("cron.#.name").Raw)
}
