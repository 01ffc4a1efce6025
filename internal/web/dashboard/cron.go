package dashboard

import (
	"errors"
	"net/http"

	"jobd/internal/admin"
)

func (d *dashboard) cronPage(r *http.Request) (*view, error) {
	var entries []admin.CronStatus
	for _, e := range d.Fleet.Cron() {
		s, err := admin.ReadCron(r.Context(), d.Fleet.Store, e)
		if err != nil {
			return nil, err
		}
		entries = append(entries, s)
	}
	return &view{Title: "Cron", Section: "cron", Data: entries}, nil
}

func (d *dashboard) runCron(r *http.Request) (string, int, error) {
	name := r.PostFormValue("name")
	for _, e := range d.Fleet.Cron() {
		if e.Name != name {
			continue
		}
		_, err := admin.RunCron(r.Context(), d.Fleet.Store, e)
		if errors.Is(err, admin.ErrOverlap) {
			err = refuse(http.StatusConflict, "%v.", err)
		}
		return "Enqueued", 1, err
	}
	return "", 0, refuse(http.StatusNotFound, "This instance has no cron entry named %q.", clip(100, name))
}
