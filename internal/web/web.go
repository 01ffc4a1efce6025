// Package web is jobd's HTTP side.
package web

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"go.uber.org/zap"

	"jobd/internal/admin"
	"jobd/internal/doctor"
	"jobd/internal/web/api"
	"jobd/internal/web/auth"
	"jobd/internal/web/dashboard"
)

const (
	// readTime is how long a request may take to arrive, with its body.
	readTime = 30 * time.Second
	// lastWords is how long answers that are on their way get once the server stops.
	lastWords = 100 * time.Millisecond
)

// Options is what the server shows.
type Options struct {
	Metrics http.Handler
	// Ready says why the instance cannot take jobs, or nil.
	Ready    func() error
	Fleet    admin.Fleet
	Guard    *auth.Guard
	Remote   api.Remote
	Findings func(context.Context) []doctor.Finding
	Version  string
	// Stopping ends when a shutdown begins, and takes waits and streams with it.
	Stopping context.Context
	// Certificate gives the one for each new connection. It is nil for plain HTTP.
	Certificate func() *tls.Certificate
	Log         *zap.Logger
}

func routes(o Options) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", o.Metrics)
	mux.Handle("GET "+profilesPath+"{name...}", profiles(o.Stopping, o.Guard))
	mux.Handle("/api/", api.New(api.Options{Fleet: o.Fleet, Guard: o.Guard, Remote: o.Remote, Stopping: o.Stopping}))
	mux.Handle("/", dashboard.New(dashboard.Options{Fleet: o.Fleet, Guard: o.Guard, Findings: o.Findings, Version: o.Version, Log: o.Log}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := o.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	return protect(mux)
}

// protect refuses writes from other sites' pages, and keeps answers out of caches.
func protect(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	origins.SetDenyHandler(http.HandlerFunc(api.CrossOrigin))
	next = origins.Handler(next)
	noSniff, noStore, noReferrer := []string{"nosniff"}, []string{"no-store"}, []string{"no-referrer"}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h["X-Content-Type-Options"], h["Cache-Control"], h["Referrer-Policy"] = noSniff, noStore, noReferrer
		next.ServeHTTP(w, r)
	})
}

// serverLog keeps failed handshakes at debug level, since every probe of the port causes one.
type serverLog struct{ log *zap.Logger }

func (s serverLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); strings.HasPrefix(text, "http: TLS handshake error") {
		s.log.Debug("a TLS handshake failed", zap.String("error", text))
	} else {
		s.log.Warn("the HTTP server has met an error", zap.String("error", text))
	}
	return len(line), nil
}

// Serve answers on the listener until ctx ends.
func Serve(ctx context.Context, listener net.Listener, o Options) error {
	if o.Certificate != nil {
		// HTTP/2 is not offered, since a remote worker's WebSocket takes over its connection.
		listener = tls.NewListener(listener, &tls.Config{
			MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return o.Certificate(), nil },
		})
	}
	server := &http.Server{
		Handler:           routes(o),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       readTime,
		MaxHeaderBytes:    64 << 10,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          log.New(serverLog{o.Log}, "", 0),
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("serve HTTP: %w", err)
	}
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
	defer cancel()
	_ = server.Shutdown(brief) // Close ends whatever is left
	return nil
}
