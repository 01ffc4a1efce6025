package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
)

// addressBook is a daemon whose queue has only scheduled jobs, which came through its API.
type addressBook struct {
	daemon
	redis store
	token string
	// names selects the jobs that have not been cancelled, in a random order.
	names []string
}

// addressesRow times an application's calls for one scheduled job, among few and among many.
func addressesRow(l *lab) {
	few, many := 1000, l.size(1_000_000)
	for _, kind := range []struct {
		name string
		// apart is the time between one job and the next.
		apart time.Duration
		ids   bool
	}{{"by id", time.Second, true}, {"by id, all due at once", 0, true}, {"by ref, all due at once and without ids", 0, false}} {
		l.isolate(func(l *lab) {
			small, large := newAddressBook(l), newAddressBook(l)
			small.schedule(few, kind.apart, kind.ids)
			memory, cpu := large.redis.number("memory", "used_memory"), large.redis.cpuSeconds()
			large.schedule(many, kind.apart, kind.ids)
			among := fmt.Sprintf("%s, among %s scheduled", kind.name, number(float64(many)))
			l.report.figure("Redis's memory for each job found "+among, " B", (large.redis.number("memory", "used_memory")-memory)/float64(many), none, none)
			l.report.figure("Redis's CPU to schedule each job found "+among, " µs", (large.redis.cpuSeconds()-cpu)/float64(many)*1e6, none, none)

			for _, action := range []struct {
				name string
				call func(*addressBook)
			}{{"Edit", (*addressBook).edit}, {"Cancel", (*addressBook).cancel}} {
				short, long := medianTimes(func() { action.call(small) }, func() { action.call(large) }, min(300, many/2))
				l.report.figure(action.name+" "+among, " ms", long, none, none)
				l.report.figure(fmt.Sprintf("%s %s, against %s", action.name, among, number(float64(few))), "×", long/short, atMost(2), none)
			}
		})
	}
}

// medianTimes calls two functions in turn, so that whatever else the machine does slows both. Times are milliseconds.
func medianTimes(first, second func(), calls int) (float64, float64) {
	var took [2][]float64
	for range calls {
		for i, call := range []func(){first, second} {
			began := time.Now()
			call()
			took[i] = append(took[i], milliseconds(time.Since(began)))
		}
	}
	return median(took[0]), median(took[1])
}

func newAddressBook(l *lab) *addressBook {
	s := startRedis(l)
	b := &addressBook{daemon: startJobd(l, s, settings{queueName: settings{"command": []string{"true"}}}), redis: s}
	b.awaitReady()
	token, err := s.Client.Get(l.ctx, "jobd:token").Result()
	l.check(err)
	b.token = token
	return b
}

// call sends "METHOD /path" for the queue. The answer has to contain want.
func (b *addressBook) call(request string, body []byte, want string) string {
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(b.l.ctx, method, "http://"+b.listen+"/api/v1/queues/"+queueName+path, bytes.NewReader(body))
	b.l.check(err)
	r.Header.Set("Authorization", "Bearer "+b.token)
	response, err := http.DefaultClient.Do(r)
	b.l.check(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if b.l.check(err); !bytes.Contains(answer, []byte(want)) {
		b.l.Fatalf("%s should answer %s: %.500s", request, want, answer)
	}
	return string(answer)
}

func (b *addressBook) schedule(n int, apart time.Duration, ids bool) {
	first := time.Now().Add(24 * time.Hour)
	for i := 0; i < n; {
		var body []byte
		for end := min(n, i+1000); i < end; i++ {
			body = fmt.Appendf(body, `,{"run_at":%d,"payload":%s`, first.Add(time.Duration(i)*apart).UnixMilli(), payload(i, jobSize))
			if ids {
				body = fmt.Appendf(body, `,"id":"reminder-%d"`, i)
			}
			body = append(body, '}')
		}
		body[0] = '['
		// A job without an id is answered with its ref in that place.
		for _, receipt := range strings.Split(b.call("POST /jobs", append(body, ']'), `"ref"`), `"id":"`)[1:] {
			name, _, _ := strings.Cut(receipt, `"`)
			b.names = append(b.names, strings.Clone(name))
		}
	}
	rand.Shuffle(len(b.names), func(i, k int) { b.names[i], b.names[k] = b.names[k], b.names[i] })
	b.redis.rest()
}

// edit moves a job, which is then the last that cancel takes.
func (b *addressBook) edit() {
	b.call("PATCH /jobs/"+b.names[0], []byte(`{"delay":"48h"}`), `"changed":["run_at"]`)
	b.names = append(b.names[1:], b.names[0])
}

func (b *addressBook) cancel() {
	b.call("POST /cancel?id="+b.names[0], nil, `"count":1,`)
	b.names = b.names[1:]
}
