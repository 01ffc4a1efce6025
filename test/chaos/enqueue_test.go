package chaos

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/errgroup"

	"jobd/internal/redistest"
	"jobd/test/chaos/ledger"
)

const (
	apiToken = "the-chaos-test-s-token"

	rowEnqueues      = "Enqueues that jobd accepted"
	rowEnqueueFaults = "Enqueues hit by a lost reply or a late call"
	rowDoubled       = "**One enqueue made two jobs**"
	rowRanButRefused = "**Ran though its enqueue was refused**"
)

// enqueued is the workload of one of jobd's own producers: an enqueue that it accepts is
// one job, one that it refuses is none, and one in doubt is at most one.
type enqueued struct {
	name   string
	every  time.Duration
	atOnce int
	// connect returns a function that picks the way for the next job.
	connect func(w *world, queue string) func(rng *rand.Rand) way

	receipts []*receipt // by job number
	faults   atomic.Int64
}

// way is a means to enqueue a job, and the proxy through which its calls reach Redis.
type way struct {
	proxy *redistest.Proxy
	send  func(payload string) receipt
}

// receipt is what a producer was told.
type receipt struct {
	Ref     string `json:"ref"`
	fate    fate
	refused bool
}

func enqueuedWorkloads() []workload {
	return []workload{
		&enqueued{name: "by-command", every: 200 * time.Millisecond, atOnce: 2, connect: commandLine},
		&enqueued{name: "by-api", every: 10 * time.Millisecond, atOnce: 32, connect: httpAPI},
	}
}

func (e *enqueued) queues() map[string]string { return map[string]string{e.name: quickRetries} }

func (*enqueued) otherKeys() []string { return nil }

func (e *enqueued) payload(n int) string { return fmt.Sprintf(`{"n":%d,"via":%q}`, n, e.name) }

// produce never sends a job twice. Beside the run's faults, it aims one at every third job.
func (e *enqueued) produce(w *world) {
	rng, pick := rand.New(rand.NewPCG(w.seed, ledger.Hash([]byte(e.name)))), e.connect(w, e.name)
	var senders errgroup.Group
	senders.SetLimit(e.atOnce)
	for ; w.calm.Err() == nil; w.pause(e.every) {
		way, payload, dice, told := pick(rng), e.payload(len(e.receipts)), rng.IntN(6*w.slowdown), &receipt{}
		e.receipts = append(e.receipts, told)
		senders.Go(func() error {
			*told = e.send(way, payload, dice)
			return nil
		})
	}
	_ = senders.Wait()
}

func (e *enqueued) send(way way, payload string, dice int) receipt {
	// Only the push has both the payload and an argument named "deadline_ms".
	isPush := func(args []string) bool {
		has := func(text string) bool {
			return slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, text) })
		}
		return args[0] == "evalsha" && has("deadline_ms") && has(payload)
	}
	var fired <-chan struct{}
	release := func() {}
	switch dice {
	case 0:
		fired = way.proxy.DropReply(isPush)
	case 1:
		fired, release = way.proxy.HoldOrLose(isPush)
	}
	told := way.send(payload)
	release() // The copy arrives after the producer has had its answer.
	select {
	case <-fired:
		e.faults.Add(1)
	default:
	}
	return told
}

func commandLine(w *world, queue string) func(*rand.Rand) way {
	proxy, config := w.newProxy(w.t), filepath.Join(w.dir, "producer.yaml")
	assert.NoError(w.t, os.WriteFile(config, []byte(w.redisSettings(proxy)), 0o600))
	send := func(payload string) (r receipt) {
		var stderr strings.Builder
		cmd := exec.CommandContext(w.t.Context(), filepath.Join(w.bin, "jobd"), "enqueue", "-c", config, "--json", queue, payload)
		cmd.Env, cmd.Stderr = []string{}, &stderr
		out, err := cmd.Output()
		switch {
		case err == nil:
			assert.NoError(w.t, json.Unmarshal(out, &r))
			r.fate = kept
		case strings.Contains(stderr.String(), "stored on the primary only"):
			r.fate = unconfirmed
		default:
			r.refused = !strings.Contains(stderr.String(), "may or may not be stored")
		}
		return r
	}
	return func(*rand.Rand) way { return way{proxy, send} }
}

func httpAPI(w *world, queue string) func(*rand.Rand) way {
	client := newAPIClient()
	return func(rng *rand.Rand) way {
		s, fields := w.members[rng.IntN(len(w.members))], priorityField(somePriority(rng))
		return way{s.proxy, func(payload string) receipt { return w.post(client, s, queue, `{`+fields+`"payload":`+payload+`}`) }}
	}
}

func newAPIClient() *http.Client { return &http.Client{Timeout: lease, Transport: &http.Transport{}} }

// request calls a route under /queues of a member's API.
func (w *world) request(client *http.Client, s *member, method, route, body string) (status int, answer []byte, err error) {
	return w.visit(client, s, method, "/api/v1/queues/"+route, body)
}

func (w *world) visit(client *http.Client, s *member, method, path, body string) (status int, answer []byte, err error) {
	request, err := http.NewRequestWithContext(w.t.Context(), method, "http://"+s.listen+path, strings.NewReader(body))
	if !assert.NoError(w.t, err) {
		return 0, nil, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + apiToken}, "Content-Type": {"application/json"}}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}

// post enqueues a job through a member's API.
func (w *world) post(client *http.Client, s *member, queue, entry string) (r receipt) {
	status, body, err := w.request(client, s, http.MethodPost, queue+"/jobs", entry)
	if err != nil {
		return r
	}
	if r.fate = map[int]fate{http.StatusCreated: kept, http.StatusAccepted: unconfirmed}[status]; r.fate != unknown {
		assert.NoError(w.t, json.Unmarshal(body, &r))
	}
	r.refused = r.fate == unknown && !bytes.Contains(body, []byte(`"in_doubt"`))
	return r
}

func (e *enqueued) check(w *world, r *report) {
	r.counts[rowEnqueueFaults] += int(e.faults.Load())
	assert.False(w.t, len(e.receipts) >= 100*w.slowdown && e.faults.Load() == 0, "no fault has hit an enqueue of %s", e.name)
	assert.True(w.t, slices.ContainsFunc(e.receipts, func(r *receipt) bool { return r.fate == kept }), "no enqueue of %s was accepted", e.name)
	for n, runs := range w.runsByJob(e.name, len(e.receipts)) {
		told := *e.receipts[n]
		broken := func(row string) { r.broken(row, 1, "job %d of %s (%+v):%s", n, e.name, told, w.describe(runs)) }
		if told.fate == kept {
			r.counts[rowJobs]++
			r.counts[rowEnqueues]++
			if firstSuccess(runs) == nil {
				broken(rowLost)
			}
		}
		if told.refused && len(runs) > 0 {
			broken(rowRanButRefused)
		}
		for i, run := range runs {
			if run.Payload != ledger.Hash([]byte(e.payload(n))) {
				broken(rowPayload)
			}
			// The ref is stored with the job, so no fault excuses another.
			if run.Ref != runs[0].Ref || told.Ref != "" && run.Ref != ledger.Hash([]byte(told.Ref)) {
				broken(rowRef)
			}
			if i == 0 {
				continue
			}
			if excuse := excuseForRepeat(runs[i-1], run); excuse != "" {
				r.counts[excuse]++
			} else {
				r.broken(rowDoubled, 1, "job %d of %s (%+v):%s%s", n, e.name, told, w.describe(runs), w.circumstances(runs[i-1]))
			}
		}
	}
}
