package redisconn

import (
	"context"
	"net"
)

// UseDialer has later clients connect through dial. Messages still show the URL's address.
func (t *Target) UseDialer(dial func(context.Context) (net.Conn, error)) {
	t.options.Dialer = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
}
