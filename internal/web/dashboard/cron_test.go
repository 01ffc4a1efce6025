package dashboard

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
)

func scheduleForm(name, schedule, job string) string {
	return url.Values{"name": {name}, "schedule": {schedule}, "queue": {"q"}, "job": {job}}.Encode()
}

func TestAScheduleIsSetEditedAndDeleted(t *testing.T) {
	s := newSite(t)
	page := s.post("cron-set", scheduleForm("acme", "@weekly", `{"payload":"</textarea><b>"}`))
	assert.Contains(t, page, "The schedule is set.")
	assert.Contains(t, page, ">unserved<")
	assert.NotContains(t, page, "<b>nightly</b>")

	editor := s.follow(page, `cron\?edit=acme`)
	assert.Contains(t, editor, `value="@weekly"`)
	assert.Contains(t, editor, "&lt;/textarea&gt;&lt;b&gt;")
	assert.Contains(t, s.post("cron", "name=acme&back=cron"), "Enqueued 1 job.")

	assert.Contains(t, s.follow(page, `cron\?delete=acme`), "Delete the schedule acme?")
	page = s.post("cron-delete", "name=acme&back=cron")
	assert.Contains(t, page, "The schedule is deleted.")
	assert.NotContains(t, page, "<b>acme</b>")
	assert.NotContains(t, page, "delete=nightly")
	assert.Equal(t, http.StatusNotFound, s.send("POST", "cron-delete", "name=acme").Code)
	assert.Equal(t, http.StatusConflict, s.send("POST", "cron-delete", "name=nightly").Code)
}

func TestARefusedScheduleStaysInItsForm(t *testing.T) {
	s := newSite(t)
	for form, want := range map[string]string{
		scheduleForm("n", "<b>often", ""):             "is not a schedule",
		scheduleForm("n", "@daily", `{},"queue":"r"`): "not valid JSON",
		scheduleForm("nightly", "@daily", ""):         "read-only",
	} {
		w := s.send("POST", "cron-set", form)
		assert.GreaterOrEqual(t, w.Code, http.StatusBadRequest)
		assert.Contains(t, w.Body.String(), want)
		assert.Contains(t, w.Body.String(), `name="queue" value="q"`)
		assert.NotContains(t, w.Body.String(), "<b>often")
	}
}

func TestSchedulesArePaged(t *testing.T) {
	s := newSite(t)
	for i := range 101 {
		s.send("POST", "cron-set", scheduleForm(fmt.Sprintf("c%03d", i), "@daily", ""))
	}
	first := s.get("cron")
	assert.Contains(t, first, "<b>nightly</b>")
	assert.NotContains(t, first, "<b>c100</b>")
	second := s.follow(first, `cron\?after=`)
	assert.Contains(t, second, "<b>c100</b>")
	assert.NotContains(t, second, "<b>c099</b>")
}
