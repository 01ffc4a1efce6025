package webhook

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"jobd/internal/handler"
)

// minSecret is the length below which a value is too common to hide: "v=1" would take every 1 with it.
const minSecret = 6

const (
	headerDeadline = handler.HeaderPrefix + "Deadline"
	// deadlineLayout is RFC 3339 with the three decimals that every language's parser takes.
	deadlineLayout = "2006-01-02T15:04:05.000Z07:00"
)

// endpoint is what all of a queue's requests share.
type endpoint struct {
	template *http.Request
	signers  []*standardwebhooks.Webhook
	// wholeLine says that the body is the job line, and not only the payload.
	wholeLine bool
	// origin is all of the URL that errors show, since a path may be a secret too.
	origin string
	// secrets hides what a server might quote from the request.
	secrets *strings.Replacer
}

func newEndpoint(opts Options) (*endpoint, error) {
	if err := CheckURL(opts.URL); err != nil {
		return nil, fmt.Errorf("url: %w", err)
	}
	template, err := http.NewRequestWithContext(context.Background(), http.MethodPost, opts.URL, nil)
	if err != nil {
		return nil, err
	}
	template.URL.RawQuery = strings.ReplaceAll(template.URL.RawQuery, " ", "%20")
	template.Header.Set("Content-Type", "application/json")
	if opts.Batch.Size > 0 {
		template.Header.Set("Content-Type", "application/x-ndjson")
	}
	template.Header.Set("User-Agent", "jobd")
	if user := template.URL.User; user != nil {
		password, _ := user.Password()
		template.SetBasicAuth(user.Username(), password)
	}
	for name, value := range opts.Headers {
		if err := CheckHeader(name, value); err != nil {
			return nil, fmt.Errorf("headers: %q %w", name, err)
		}
		if value = strings.TrimSpace(value); strings.EqualFold(name, "Host") {
			template.Host = value
		} else {
			template.Header.Set(name, value)
		}
	}
	e := &endpoint{
		template:  template,
		wholeLine: opts.Envelope || opts.Batch.Size > 0,
		origin:    template.URL.Scheme + "://" + template.URL.Host,
		secrets:   hideSecrets(template.URL, append(slices.Collect(maps.Values(opts.Headers)), template.Header.Get("Authorization"))),
	}
	for _, secret := range opts.Secrets {
		signer, err := newSigner(secret)
		if err != nil {
			return nil, fmt.Errorf("secret: %w", err)
		}
		e.signers = append(e.signers, signer)
	}
	return e, nil
}

func hideSecrets(u *url.URL, headerValues []string) *strings.Replacer {
	password, _ := u.User.Password()
	secrets := []string{password, u.RawQuery}
	for _, values := range u.Query() {
		for _, value := range values {
			secrets = append(secrets, value, url.QueryEscape(value))
		}
	}
	for _, value := range headerValues {
		value = strings.TrimSpace(value)
		_, token, _ := strings.Cut(value, " ") // after a scheme such as Bearer
		secrets = append(secrets, value, token)
	}
	// The longest go first, as one may start with another.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			pairs = append(pairs, secret, "[hidden]")
		}
	}
	return strings.NewReplacer(pairs...)
}

// request uses the header that it is given, whatever that holds.
func (e *endpoint) request(ctx context.Context, header http.Header, jobs jobs, resent bool, deadline time.Time) (*http.Request, error) {
	clear(header)
	maps.Copy(header, e.template.Header)
	id, body := jobs.content(header, e.wholeLine, resent)
	if !deadline.IsZero() {
		header[headerDeadline] = []string{deadline.UTC().Format(deadlineLayout)}
	}
	if len(e.signers) > 0 {
		if err := sign(header, e.signers, id, body); err != nil {
			return nil, err
		}
	}
	request := e.template.WithContext(ctx)
	request.Header = header
	request.ContentLength = int64(len(body))
	request.Body = io.NopCloser(bytes.NewReader(body))
	return request, nil
}

// headerText percent-encodes what a header cannot carry, and % itself, so that
// decoding always gives s back.
func headerText(s string) string {
	var encoded []byte
	for i := range len(s) {
		c := s[i]
		switch {
		case c < ' ' || c > '~' || c == '%' || c == ' ' && (i == 0 || i == len(s)-1):
			if encoded == nil {
				encoded = []byte(s[:i])
			}
			const hex = "0123456789ABCDEF"
			encoded = append(encoded, '%', hex[c>>4], hex[c&15])
		case encoded != nil:
			encoded = append(encoded, c)
		}
	}
	if encoded == nil {
		return s
	}
	return string(encoded)
}
