package e2e

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/redistest"
)

// instance is one `jobd serve`.
type instance struct {
	w      *world
	addr   string
	name   string
	cmd    *exec.Cmd
	exited chan struct{}
}

// queueQ is the YAML for one queue named q, with quick retries unless the settings say otherwise.
func queueQ(settings ...string) string {
	all := strings.Join(settings, ", ")
	if !strings.Contains(all, "backoff:") {
		all += ", backoff: {base: 20ms, max: 100ms}"
	}
	return "queues: {q: {" + all + "}}"
}

// serve starts an instance and waits until it is ready.
func (w *world) serve(yaml ...string) *instance {
	w.t.Helper()
	in := w.launch(yaml...)
	in.waitReady()
	return in
}

// launch starts an instance from lines of YAML. Unless they say otherwise, it has
// the world's Redis, a free port and a short lease.
func (w *world) launch(yaml ...string) *instance {
	w.t.Helper()
	port := strconv.Itoa(redistest.FreePort(w.t))
	in := &instance{w: w, addr: "127.0.0.1:" + port, name: "jobd-" + port, exited: make(chan struct{})}
	config := "\n" + strings.Join(yaml, "\n") + "\n" + w.settings + "\n"
	for setting, value := range map[string]string{"redis": w.url, "listen": in.addr, "lease": lease.String()} {
		if !strings.Contains(config, "\n"+setting+":") {
			config += setting + ": " + value + "\n"
		}
	}
	log, err := os.Create(filepath.Join(w.dir, in.name+".log"))
	require.NoError(w.t, err)
	defer log.Close()
	app := httptest.NewUnstartedServer(w.endpoint(in))
	appURL := "http://" + app.Listener.Addr().String()

	in.cmd = w.command("serve", "-c", w.write(in.name+".yaml", config))
	in.cmd.Env = append(in.cmd.Env, "APP_URL="+appURL, "RELAY_URL="+appURL)
	in.cmd.Stdout, in.cmd.Stderr = log, log
	require.NoError(w.t, in.cmd.Start())
	app.Start() // only now, since a run may signal the process
	go func() {
		_ = in.cmd.Wait()
		close(in.exited)
	}()
	w.t.Cleanup(func() {
		<-in.exited // the end of the test's context kills it
		app.CloseClientConnections()
		app.Close()
		assert.NotRegexp(w.t, `DATA RACE|(?m)^(panic|fatal error):`, in.log())
		if text := in.log(); w.t.Failed() {
			w.t.Logf("the log of %s ends:\n%s", in.name, text[max(0, len(text)-4000):])
		}
	})
	return in
}

func (in *instance) signal(s syscall.Signal) { _ = in.cmd.Process.Signal(s) }

// kill is kill -9. It returns once the process has gone.
func (in *instance) kill() {
	in.signal(syscall.SIGKILL)
	<-in.exited
}

// freeze returns once SIGSTOP has stopped every thread. SIGCONT thaws.
func (in *instance) freeze() {
	in.w.t.Helper()
	in.signal(syscall.SIGSTOP)
	in.w.until("jobd to freeze", func() bool {
		pid, _ := syscall.Wait4(in.cmd.Process.Pid, nil, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return pid > 0
	})
}

// stop sends SIGTERM and expects a clean exit.
func (in *instance) stop() {
	in.w.t.Helper()
	in.signal(syscall.SIGTERM)
	require.Zero(in.w.t, in.exitCode())
}

func (in *instance) exitCode() int {
	in.w.t.Helper()
	in.w.await("jobd to exit", in.exited)
	return in.cmd.ProcessState.ExitCode()
}

func (in *instance) log() string { return in.w.read(in.name + ".log") }

func (in *instance) waitLog(text string) {
	in.w.t.Helper()
	in.w.until("the log to say "+text, func() bool { return strings.Contains(in.log(), text) })
}

// get returns status 0 if the instance does not answer.
func (in *instance) get(path string) (status int, body string) {
	resp, err := (&http.Client{Timeout: patience}).Get("http://" + in.addr + path)
	if err != nil {
		return 0, ""
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

func (in *instance) waitStatus(path string, want int) {
	in.w.t.Helper()
	in.w.until(fmt.Sprint(want, " from ", path), func() bool {
		in.w.t.Helper()
		require.False(in.w.t, closed(in.exited), "jobd has exited")
		status, _ := in.get(path)
		return status == want
	})
}

func (in *instance) waitReady() {
	in.w.t.Helper()
	in.waitStatus("/readyz", http.StatusOK)
}

// metric is the value of a series, spelled as /metrics does, or NaN if there is none.
func (in *instance) metric(series string) float64 {
	_, page := in.get("/metrics")
	_, rest, _ := strings.Cut(page, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return math.NaN()
	}
	return value
}

func (in *instance) waitMetric(series string, want float64) {
	in.w.t.Helper()
	in.w.until(fmt.Sprint(series, " to be ", want), func() bool { return in.metric(series) == want })
}

// outcomes names the series that counts one outcome of the queue q.
func outcomes(outcome string) string { return `jobd_jobs_total{outcome="` + outcome + `",queue="q"}` }
