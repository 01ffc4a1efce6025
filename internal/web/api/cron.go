package api

import (
	"net/http"

	"jobd/internal/admin"
)

func (s *server) listCron(c *call) error {
	entries, err := s.Fleet.CronStatuses(c.ctx)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, map[string]any{"cron": entries})
}

func (s *server) runCron(c *call) error {
	name := c.r.PathValue("name")
	e := s.Fleet.CronEntry(name)
	if e == nil {
		return notFound("this instance has no cron entry %.200q: GET %s/cron lists them", name, Prefix)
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
