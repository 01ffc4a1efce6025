package webhook

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"jobd/internal/handler"
)

// SettingError is a mistake in a URL, a header or a secret. It never quotes the
// value, and the caller says which setting it is about.
type SettingError struct{ Problem, Fix string }

func (e *SettingError) Error() string { return e.Problem + ": " + e.Fix }

// CheckURL says why jobs cannot be posted to an address, or returns nil.
func CheckURL(address string) *SettingError {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return &SettingError{"is not an HTTP URL", "write it like http://127.0.0.1:3000/jobs or https://example.com/jobs, and percent-encode any password"}
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return &SettingError{"has a bad port", "use one from 1 to 65535"}
	}
	return nil
}

// ownHeaders are set for each request, as are those that start with handler.HeaderPrefix.
var ownHeaders = []string{headerID, headerTimestamp, headerSignature, "Content-Length", "Transfer-Encoding"}

// CheckHeader says why a header cannot be added to every request, or returns nil.
// White space around the value is ignored.
func CheckHeader(name, value string) *SettingError {
	switch canonical := http.CanonicalHeaderKey(name); {
	case !httpguts.ValidHeaderFieldName(name):
		return &SettingError{"is not a header name", `write it as "Name: value", with a space after the colon`}
	case strings.HasPrefix(canonical, handler.HeaderPrefix), slices.Contains(ownHeaders, canonical):
		return &SettingError{"is a header that jobd sets", "remove it, or use another name"}
	case strings.ContainsFunc(strings.TrimSpace(value), func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
		return &SettingError{"has a line break or a control character", "keep the value on one line"}
	}
	return nil
}

// CheckSecret says why a secret cannot sign requests, or returns nil.
func CheckSecret(secret string) *SettingError {
	_, err := newSigner(secret)
	return err
}
