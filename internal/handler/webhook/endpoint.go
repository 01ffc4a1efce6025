package webhook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"jobd/internal/handler"
	"jobd/internal/job"
)

// minSecret is the length below which a value is too common to hide: "v=1" would take every 1 with it.
const minSecret = 6

var (
	headerName     = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")
	reservedHeader = regexp.MustCompile(
		`^(Jobd-(Id|Ref|Queue|Type|Key|Attempt|Meta)|Webhook-(Id|Timestamp|Signature)|Content-Length|Transfer-Encoding)$`)
)

// endpoint is what all of a queue's requests share.
type endpoint struct {
	template *http.Request
	signer   *standardwebhooks.Webhook // nil without a secret
	// origin is all of the URL that errors show, since a path may be a secret too.
	origin string
	// secrets hides what a server might quote from the request.
	secrets *strings.Replacer
}

func newEndpoint(opts Options) (*endpoint, error) {
	template, err := http.NewRequestWithContext(context.Background(), http.MethodPost, opts.URL, nil)
	if err != nil || template.URL.Hostname() == "" || template.URL.Scheme != "http" && template.URL.Scheme != "https" {
		return nil, errors.New("url is not an http or https address: write it like http://127.0.0.1:3000/jobs, and percent-encode any password")
	}
	template.URL.RawQuery = strings.ReplaceAll(template.URL.RawQuery, " ", "%20")
	template.Header.Set("Content-Type", "application/json")
	template.Header.Set("User-Agent", "jobd")
	template.Header.Set("Jobd-Queue", opts.Queue)
	if user := template.URL.User; user != nil {
		password, _ := user.Password()
		template.SetBasicAuth(user.Username(), password)
	}
	for name, value := range opts.Headers {
		if err := setHeader(template, name, value); err != nil {
			return nil, err
		}
	}
	e := &endpoint{
		template: template,
		origin:   template.URL.Scheme + "://" + template.URL.Host,
		secrets:  hideSecrets(template.URL, append(slices.Collect(maps.Values(opts.Headers)), template.Header.Get("Authorization"))),
	}
	switch {
	case strings.HasPrefix(opts.Secret, "whsec_"):
		if e.signer, err = standardwebhooks.NewWebhook(strings.TrimSpace(opts.Secret)); err != nil {
			return nil, errors.New("secret starts with whsec_, but the rest is not base64: copy the whole secret, with any = at its end")
		}
	case opts.Secret != "":
		e.signer, err = standardwebhooks.NewWebhookRaw([]byte(opts.Secret))
	}
	return e, err
}

func setHeader(request *http.Request, name, value string) error {
	value = strings.TrimSpace(value)
	switch canonical := http.CanonicalHeaderKey(name); {
	case !headerName.MatchString(name):
		return fmt.Errorf("headers: %q is not a header name: use letters, digits and -", name)
	case reservedHeader.MatchString(canonical):
		return fmt.Errorf("headers: jobd sets %q itself: remove it", name)
	case strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }):
		return fmt.Errorf("headers: the value of %q has a line break or another control character: remove it", name)
	case canonical == "Host":
		request.Host = value
	default:
		request.Header.Set(canonical, value)
	}
	return nil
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

func (e *endpoint) request(ctx context.Context, j *job.Job) (*http.Request, error) {
	payload, ref := handler.Payload(j), headerText(j.Ref)
	header := make(http.Header, len(e.template.Header)+9)
	maps.Copy(header, e.template.Header)
	values := []string{
		headerText(j.Name()), ref, headerText(j.Type), headerText(j.Key),
		strconv.Itoa(j.Attempts + 1), headerText(string(handler.AppendMeta(nil, j))),
	}
	for i, name := range [...]string{"Jobd-Id", "Jobd-Ref", "Jobd-Type", "Jobd-Key", "Jobd-Attempt", "Jobd-Meta"} {
		header[name] = values[i : i+1 : i+1]
	}
	if e.signer != nil {
		now := time.Now()
		signature, err := e.signer.Sign(ref, now, payload)
		if err != nil {
			return nil, fmt.Errorf("sign the request: %w", err)
		}
		header.Set("Webhook-Id", ref)
		header.Set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
		header.Set("Webhook-Signature", signature)
	}
	request := e.template.WithContext(ctx)
	request.Header = header
	request.ContentLength = int64(len(payload))
	request.Body = io.NopCloser(bytes.NewReader(payload))
	// With GetBody, net/http moves on from a stale connection to which it could write nothing.
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(payload)), nil }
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
