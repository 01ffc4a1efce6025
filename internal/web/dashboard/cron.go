package dashboard

import (
	"errors"
	"net/http"

	"jobd/internal/admin"
)

func (d *dashboard) cronPage(r *http.Request) (*view, error) {
	entries, err := d.Fleet.CronStatuses(r.Context())
	if err != nil {
		return nil, err
	}
	return &view{Title: "Cron", Section: "cron", Data: entries}, nil
}

func (d *dashboard) runCron(r *http.Request) (string, int, error) {
	name := r.PostFormValue("name")
	e := d.Fleet.CronEntry(name)
	if e == nil {
		return "", 0, refuse(http.StatusNotFound, "This instance has no cron entry named %q.", clip(100, name))
	}
	_, err := admin.RunCron(r.Context(), d.Fleet.Store, e)
	if errors.Is(err, admin.ErrOverlap) {
		err = refuse(http.StatusConflict, "%v.", err)
	}
	return "Enqueued", 1, err
}
