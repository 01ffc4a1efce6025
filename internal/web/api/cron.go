package api

import (
	"net/http"

	"jobd/internal/admin"
)

func (s *server) listCron(c *call) error {
	entries := []admin.CronStatus{}
	for _, e := range s.Fleet.Cron() {
		status, err := admin.ReadCron(c.ctx, s.Fleet.Store, e)
		if err != nil {
			return err
		}
		entries = append(entries, status)
	}
	return c.reply(http.StatusOK, map[string]any{"cron": entries})
}

func (s *server) runCron(c *call) error {
	name := c.r.PathValue("name")
	for _, e := range s.Fleet.Cron() {
		if e.Name != name {
			continue
		}
		j, err := admin.RunCron(c.ctx, s.Fleet.Store, e)
		status, warning, err := stored(err)
		if err != nil {
			return err
		}
		r := receiptFor(e.Queue, j)
		r.Warning = warning
		return c.reply(status, r)
	}
	return notFound("this instance has no cron entry %.200q: GET %s/cron lists them", name, Prefix)
}
