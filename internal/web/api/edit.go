package api

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"jobd/internal/admin"
	"jobd/internal/queue/inspect"
)

func (s *server) editJob(c *call) error {
	states := inspect.States
	if c.query.Has("state") {
		states = c.states(admin.Editable)
	}
	if c.bad != nil {
		return c.bad
	}
	body, release, err := s.readBody(c)
	if err != nil {
		return err
	}
	defer release()
	change, err := parseChange(body)
	if err != nil {
		return err
	}
	edited, err := admin.Edit(c.ctx, c.q, states, c.r.PathValue("id"), change, nil)
	if err == nil {
		sendJSON(c.w, http.StatusOK, edited.AppendJSON(nil))
	}
	return err
}

// parseChange reads an object with some of a job's fields. As in a job, a null is an absent
// field, except that it is also a payload.
func parseChange(body []byte) (change admin.Change, err error) {
	const hint = `send an object with run_at, delay, priority or payload, such as {"delay":"1h"}`
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if !json.Valid(body) || bytes.TrimSpace(body)[0] != '{' {
		return change, invalid("the body is not a JSON object: " + hint)
	}
	var seen []string
	for name, value := range gjson.ParseBytes(body).ForEach {
		field, text := name.Str, value.Raw
		switch {
		case slices.Contains(seen, field):
			return change, invalid("field %.40q appears twice: keep one", field)
		case field == "payload" || !slices.Contains(admin.EditableFields, field):
		case value.Type == gjson.Null:
			continue
		case value.Type == gjson.String:
			text = value.Str
		}
		if err := change.Set(field, text); err != nil {
			return change, invalid("field %.40q: %v", field, err)
		}
		seen = append(seen, field)
	}
	if change.Empty() {
		return change, invalid("the body changes nothing: " + hint)
	}
	return change, nil
}

func (s *server) requeue(c *call) error {
	f := c.selection()
	if c.bad != nil {
		return c.bad
	}
	return c.counted(admin.Requeue(c.ctx, c.q, f, nil))
}
