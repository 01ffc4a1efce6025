package work

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"jobd/internal/handler/remote/link"
	"jobd/internal/nonblock"
)

const dialTime = 10 * time.Second

type dialer struct {
	Options
	id     string
	client *http.Client
	// admitted says that some link has been accepted. A later refusal may be over with the server's next reload.
	admitted atomic.Bool
}

func newDialer(o Options, id string) *dialer {
	return &dialer{Options: o, id: id, client: &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: nonblock.Dialer(&net.Dialer{}), TLSClientConfig: o.TLS, DisableKeepAlives: true,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// dial opens a link. With final, the error is a mistake in the options, which trying again would not mend.
func (d *dialer) dial(ctx context.Context, slots int) (conn *websocket.Conn, final bool, err error) {
	query := url.Values{"worker": {d.id}}
	if d.Pool != "" {
		query.Set("pool", d.Pool)
	} else {
		query.Set("queue", d.Queue)
	}
	if d.Concurrency > 0 {
		query.Set("concurrency", strconv.Itoa(d.Concurrency))
		query.Set("slots", strconv.Itoa(min(slots, d.Concurrency)))
	}
	address := *d.Route
	address.RawQuery = query.Encode()

	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	conn, response, err := websocket.Dial(ctx, address.String(), &websocket.DialOptions{ //nolint:bodyclose // Dial has closed it.
		HTTPClient: d.client, HTTPHeader: http.Header{"Authorization": {"Bearer " + d.Token}}, Subprotocols: []string{link.Subprotocol},
	})
	if err == nil {
		d.admitted.Store(true)
		return conn, false, nil
	}
	final, err = d.explain(response, err)
	return nil, final && !d.admitted.Load(), err
}

func (d *dialer) explain(response *http.Response, err error) (final bool, _ error) {
	server := d.Server.Redacted()
	if cause, ok := errors.AsType[*url.Error](err); ok {
		err = cause.Err
	}
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return true, fmt.Errorf("cannot trust %s: %w: check the name in --server, or give its authority's certificate with --ca", server, err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return true, fmt.Errorf("%s does not speak TLS: give the server listen_tls, or start --server with http://", server)
	case response == nil || response.Body == nil:
		return false, fmt.Errorf("cannot reach %s: %w", server, err)
	}
	body, _ := io.ReadAll(response.Body)
	status, reason := response.StatusCode, gjson.GetBytes(body, "error").Str
	if status == http.StatusUnauthorized {
		reason = "the token is wrong: give --token or JOBD_TOKEN one of the server's `tokens` that can work"
	}
	final = status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout
	reason = cmp.Or(reason, fmt.Sprintf("%.100q is no answer of jobd's: check --server, and that any proxy passes WebSockets on", body))
	return final, fmt.Errorf("%s refuses the worker (status %d): %s", server, status, reason)
}
