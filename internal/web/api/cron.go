package api

import (
	"errors"
	"io"
	"net/http"
	"os"

	"jobd/internal/admin"
	"jobd/internal/cron"
	"jobd/internal/cronstore"
)

func (s *server) listCron(c *call) error {
	query := admin.CronQuery{Search: c.query.Get("search"), After: c.query.Get("after"), Limit: c.number("limit", 1, maxPage)}
	if c.bad != nil {
		return c.bad
	}
	if query.Search != "" {
		if err := s.scans.enter(c.ctx, gateTime); err != nil {
			return err
		}
		defer s.scans.leave()
	}
	page, err := s.Fleet.ListCron(c.ctx, query)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, page)
}

func (s *server) showCron(c *call) error {
	status, err := s.Fleet.ShowCron(c.ctx, c.r.PathValue("name"))
	if err != nil {
		return err
	}
	sendJSON(c.w, http.StatusOK, status.Encode())
	return nil
}

func (s *server) setCron(c *call) error {
	settings, err := io.ReadAll(io.LimitReader(c.r.Body, cron.MaxSettings+1))
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return failf(http.StatusRequestTimeout, "slow_body", "the body took too long to arrive, and nothing was set")
	} else if err != nil {
		return bodyFailure(err)
	}
	e, err := s.Fleet.ParseSchedule(c.r.PathValue("name"), settings)
	if err != nil && len(settings) > cron.MaxSettings {
		return tooLarge("%v", err)
	} else if err != nil {
		return invalid("%v", err)
	}
	return c.cronWritten(s.Fleet.SetCron(c.ctx, e))
}

func (s *server) deleteCron(c *call) error {
	name := c.r.PathValue("name")
	if err := cron.CheckName(name); err != nil {
		return invalid("%v", err)
	}
	return c.cronWritten(s.Fleet.DeleteCron(c.ctx, name))
}

func (c *call) cronWritten(r admin.CronReceipt, err error) error {
	switch {
	case err != nil:
		return err
	case r.Unreplicated:
		return c.reply(http.StatusAccepted, r)
	case r.Change == cronstore.Created:
		return c.reply(http.StatusCreated, r)
	}
	return c.reply(http.StatusOK, r)
}

func (s *server) runCron(c *call) error {
	e, err := s.Fleet.CronEntry(c.ctx, c.r.PathValue("name"))
	if err != nil {
		return err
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
