package config

import (
	"net/url"
	"strings"

	"jobd/internal/web/auth"
)

func readToken(c *Config, v value) error {
	text, err := v.text()
	if err != nil {
		return err
	}
	c.Token = strings.TrimSpace(text)
	if err := auth.CheckToken(c.Token); err != nil {
		return v.fail(err.Error(), newTokenFix+", or leave the setting out to have one made")
	}
	return nil
}

func readPublicURL(c *Config, v value) error {
	const fix = "write it like https://example.com/jobd"
	text, err := v.text()
	if err != nil {
		return err
	}
	text = strings.TrimSpace(text)
	u, err := url.Parse(text)
	switch {
	case strings.Contains(text, "@"):
		return v.fail("has a user or a password", fix)
	case err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https"):
		return v.reject(text, "is not an http or https URL", fix)
	case strings.ContainsAny(text, "?#"):
		return v.reject(text, "has a query or a fragment", fix)
	}
	c.PublicURL = strings.TrimRight(u.String(), "/")
	return nil
}
