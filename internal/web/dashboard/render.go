package dashboard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"jobd/internal/store"
	"jobd/internal/web/auth"
)

// pollHeader marks the script's requests, and lists the regions that it wants.
const pollHeader = "Jobd-Poll"

// templates has each page's template, which is parsed when the page is first shown.
var templates = func() map[string]func() *template.Template {
	all := map[string]func() *template.Template{}
	for _, name := range []string{"overview", "workers", "queue", "dead", "job", "cron", "events", "confirm", "bulk", "cron-bulk", "cron-entry", "edit", "enqueue", "find", "login", "error"} {
		all[name] = sync.OnceValue(func() *template.Template {
			return template.Must(template.New("layout.html").Funcs(funcs).ParseFS(files,
				"templates/layout.html", "templates/parts.html", "templates/tree.html", "templates/table.html", "templates/edit-form.html",
				"templates/job-parts.html", "templates/"+name+".html"))
		})
	}
	return all
}()

// view is what every template gets.
type view struct {
	Title   string
	Section string // the entry of the menu to mark
	Bare    bool   // there is no menu
	Data    any

	Viewer viewer
	Root   string // the relative way to the top
	Here   string // this page's relative URL
	Notice string
	// Succeeded says that the notice is good news.
	Succeeded bool
	Version   string
	Now       time.Time
}

// refusal is an error in a request, in words for whoever made it.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, a ...any) error {
	return &refusal{status, fmt.Sprintf(format, a...)}
}

func polling(r *http.Request) bool { return r.Header.Get(pollHeader) != "" }

// wants reports whether a region is to be rendered: on a poll, only if it is cheap and asked for.
func wants(r *http.Request, region string, cheap bool) bool {
	return !polling(r) || cheap && slices.Contains(strings.Fields(r.Header.Get(pollHeader)), region)
}

func (d *dashboard) page(name string, read func(*http.Request) (*view, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), pageTime)
		defer cancel()
		v, err := read(r.WithContext(ctx))
		if err != nil {
			d.fail(w, r, err)
			return
		}
		d.render(w, r, http.StatusOK, name, v)
	})
}

func (d *dashboard) render(w http.ResponseWriter, r *http.Request, status int, name string, v *view) {
	v.Notice, v.Succeeded = notice(r.URL.Query())
	v.Here = here(r)
	v.Root = cmp.Or(strings.Repeat("../", max(0, strings.Count(r.URL.EscapedPath(), "/")-1)), "./")
	v.Viewer, v.Version, v.Now = viewerOf(r), d.Version, d.Fleet.Store.Now()
	var page bytes.Buffer
	if err := templates[name]().Execute(&page, v); err != nil {
		d.Log.Error("cannot render a page of the dashboard", zap.String("page", name), zap.Error(err))
		http.Error(w, "jobd could not render this page: see its log", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(bytes.ToValidUTF8(page.Bytes(), []byte("\uFFFD")))
}

// here is the relative URL of a request's page, without any notice.
func here(r *http.Request) string {
	query := r.URL.Query()
	for _, name := range noticeParameters {
		query.Del(name)
	}
	return ownPage(strings.TrimPrefix(r.URL.Path, "/") + "?" + query.Encode())
}

type errorView struct {
	Message, Detail string
	// Recovers says that the script should reload the page once it can be had.
	Recovers bool
}

func (d *dashboard) fail(w http.ResponseWriter, r *http.Request, err error) {
	status, title := http.StatusInternalServerError, "That did not work"
	e := errorView{Message: "Run `jobd doctor` to check Redis and the keys in it.", Detail: err.Error()}
	switch refused, isRefusal := errors.AsType[*refusal](err); {
	case isRefusal:
		status, e = refused.status, errorView{Message: refused.message}
	case errors.Is(err, auth.ErrForbidden) || errors.Is(err, auth.ErrRevoked):
		status, title, e = auth.Status(err), "This login does not allow that", errorView{Message: refusalText(err)}
	case store.Unwritable(err):
		status, title = http.StatusServiceUnavailable, "Redis is refusing writes"
	case store.Transient(err):
		status, title = http.StatusServiceUnavailable, "Redis is not answering"
		e.Message, e.Recovers = "jobd keeps trying to reach it, and carries on by itself once it is back.", r.Method == http.MethodGet
	}
	d.render(w, r, status, "error", &view{Title: title, Data: e})
}

// redirect keeps its target relative, which http.Redirect would not.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusSeeOther)
}

// link is a page's relative URL with these names and values in its query. Empty values are left out.
func link(page string, pairs ...string) string {
	page, rest, _ := strings.Cut(page, "?")
	query, _ := url.ParseQuery(rest) // what cannot be read is dropped
	for pair := range slices.Chunk(pairs, 2) {
		if query.Del(pair[0]); pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return strings.TrimSuffix(page+"?"+query.Encode(), "?")
}

// ownPage returns target if it is a page of the dashboard, and otherwise the overview.
func ownPage(target string) string {
	page, query, _ := strings.Cut(target, "?")
	if !slices.Contains([]string{"search", "queue", "workers", "dead", "job", "cron", "cron-entry", "events"}, page) {
		page = "./"
	}
	return link(page + "?" + query)
}
