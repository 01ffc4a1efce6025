// Package dashboard is the web interface for operators: pages rendered on the
// server, which a small script keeps up to date.
//
// Every page lives directly under the root and takes its subject from the query.
// So one relative URL is right on all of them, under whatever path a proxy adds.
package dashboard

import (
	"context"
	"embed"
	"net/http"
	"time"

	"go.uber.org/zap"

	"jobd/internal/admin"
	"jobd/internal/doctor"
	"jobd/internal/job"
	"jobd/internal/queue"
	"jobd/internal/web/auth"
)

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	// pageTime bounds a page, and scanTime the search or grouping within it.
	pageTime = 15 * time.Second
	scanTime = 5 * time.Second
	maxForm  = 64 << 10
)

//go:embed static templates
var files embed.FS

// Options is what the dashboard shows, and to whom.
type Options struct {
	Fleet    admin.Fleet
	Guard    *auth.Guard
	Findings func(context.Context) []doctor.Finding
	Version  string
	Log      *zap.Logger
}

type dashboard struct {
	Options
	scanTime time.Duration
}

// New returns the handler for "/". The caller refuses cross-origin writes.
func New(o Options) http.Handler { return (&dashboard{o, scanTime}).routes() }

func (d *dashboard) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, handler := range map[string]http.Handler{
		"GET /{$}":      d.page("overview", d.overview),
		"GET /queue":    d.page("queue", d.queuePage),
		"GET /dead":     d.page("dead", d.deadPage),
		"GET /job":      d.page("job", d.jobPage),
		"GET /cron":     d.page("cron", d.cronPage),
		"GET /events":   d.page("events", d.eventsPage),
		"GET /confirm":  d.page("confirm", d.confirmPage),
		"GET /download": http.HandlerFunc(d.download),
		"POST /act":     d.action(d.act),
		"POST /edit":    d.action(d.edit),
		"POST /signal":  d.action(d.signal),
		"POST /pause":   d.action(d.pause),
		"POST /cron":    d.action(d.runCron),

		"POST /cron-set":    http.HandlerFunc(d.setCron),
		"POST /cron-delete": d.action(d.deleteCron),
	} {
		mux.Handle(pattern, d.Guard.RequireDashboard(handler, http.HandlerFunc(d.deny)))
	}
	mux.HandleFunc("GET /login", func(w http.ResponseWriter, r *http.Request) { d.loginPage(w, r, http.StatusOK, "") })
	mux.HandleFunc("POST /login", d.login)
	mux.HandleFunc("POST /logout", d.logout)
	for _, name := range []string{"dashboard.css", "dashboard.js", "icon.svg"} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, "static/"+name) })
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		d.fail(w, r, refuse(http.StatusNotFound, "There is no page at this address."))
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		// Under no-referrer a form's Origin is "null", and over plain HTTP that is all there is to tell it from another site's.
		w.Header().Set("Referrer-Policy", "same-origin")
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		mux.ServeHTTP(w, r)
	})
}

// queue returns the named queue. Only configured ones are remembered, since anyone can make up a name.
func (d *dashboard) queue(name string) (*queue.Queue, error) {
	if err := job.CheckQueueName(name); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v.", err)
	}
	if _, configured := d.Fleet.Limits()[name]; configured {
		return queue.Serve(d.Fleet.Store, name), nil
	}
	return queue.New(d.Fleet.Store, name), nil
}
