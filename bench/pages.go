package main

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"time"
)

// pagesRow times what operators read, with 200 queues that each have jobs, of which one has a backlog.
func pagesRow(l *lab) {
	const queues = 200
	s, config := startRedis(l), settings{}
	s.push(l.size(100_000), jobSize)
	for i := range queues {
		name := queueName
		if i > 0 {
			name = fmt.Sprint("q", i)
			l.check(s.Client.LPush(l.ctx, "queue:"+name, fmt.Sprintf(`{"id":"job-%d"}`, i)).Err())
		}
		config[name] = settings{"remote": true} // No worker connects, so the jobs stay.
	}
	for _, away := range []time.Duration{0, 2 * time.Millisecond} {
		l.isolate(func(l *lab) {
			url := "redis://" + store{s.Server, l}.addrAt(away)
			d := startJobdAt(l, url, config)
			d.awaitReady()
			token, err := s.Client.Get(l.ctx, "jobd:token").Result()
			l.check(err)
			where := ", with 200 queues"
			if away > 0 {
				where += " and Redis 2 ms away"
			}
			for _, page := range []struct{ name, path, want string }{
				{"The dashboard's overview", "/", "q199"},
				{"A queue's page", "/queue?name=q1", "job-1"},
				{"The dashboard's search for an id", "/search?q=job-199", "queue=q199"},
				{"`GET /stats`", "/api/v1/stats", "q199"},
			} {
				l.report.figure(page.name+where, " ms", quickest(l, page.want, func() ([]byte, error) { return d.getAs(token, page.path) }), none, none)
			}
			stats := func() ([]byte, error) {
				return exec.CommandContext(l.ctx, l.jobd, "stats", "-c", writeConfig(l, settings{"redis": url})).Output()
			}
			l.report.figure("`jobd stats`"+where, " ms", quickest(l, "q199", stats), none, none)
		})
	}
}

// quickest is the least of three times, in milliseconds, that read takes to give a text with want in it.
func quickest(l *lab, want string, read func() ([]byte, error)) float64 {
	least := time.Hour
	for range 3 {
		began := time.Now()
		text, err := read()
		least = min(least, time.Since(began))
		if l.check(err); !strings.Contains(string(text), want) {
			l.Fatalf("%q is missing from: %.500s", want, text)
		}
	}
	return milliseconds(least)
}

func (d daemon) getAs(token, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(d.l.ctx, http.MethodGet, "http://"+d.listen+path, nil)
	d.l.check(err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
