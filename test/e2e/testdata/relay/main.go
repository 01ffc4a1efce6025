// Command relay is a command handler, or with -lines a process handler, that
// passes each job to the test at $RELAY_URL as the url handler would.
package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
)

// statusCrash is how the test asks a worker to exit.
const statusCrash = 599

type task struct {
	Seq            int
	ID, Ref, Queue string
	Attempt        json.Number
	Repeat         bool
	Payload        json.RawMessage
}

func main() {
	lines := flag.Bool("lines", false, "speak the process protocol")
	stubborn := flag.Bool("stubborn", false, "ignore SIGTERM")
	flag.Parse()
	if *stubborn {
		signal.Ignore(syscall.SIGTERM)
	}
	if *lines {
		serve()
		return
	}
	payload, err := io.ReadAll(os.Stdin)
	check(err)
	output, status := post(task{
		ID: os.Getenv("JOBD_ID"), Ref: os.Getenv("JOBD_REF"), Queue: os.Getenv("JOBD_QUEUE"),
		Attempt: json.Number(os.Getenv("JOBD_ATTEMPT")), Repeat: os.Getenv("JOBD_REPEAT") != "", Payload: bytes.TrimSpace(payload),
	})
	if status == http.StatusOK {
		fmt.Print(output)
		return
	}
	fmt.Fprint(os.Stderr, output)
	if status == http.StatusServiceUnavailable {
		os.Exit(75)
	}
	os.Exit(1)
}

func serve() {
	fmt.Println(`{"ready":true}`)
	in := bufio.NewScanner(os.Stdin)
	in.Buffer(nil, 32<<20)
	for in.Scan() {
		var t task
		check(json.Unmarshal(in.Bytes(), &t))
		go func() {
			output, status := post(t)
			reply := map[string]any{"seq": t.Seq, "ok": false, "error": output, "unavailable": status == http.StatusServiceUnavailable}
			switch status {
			case http.StatusOK:
				reply = map[string]any{"seq": t.Seq, "ok": true, "result": output}
			case statusCrash:
				os.Exit(3)
			}
			check(json.NewEncoder(os.Stdout).Encode(reply))
		}()
	}
}

func post(t task) (output string, status int) {
	req, err := http.NewRequest(http.MethodPost, os.Getenv("RELAY_URL"), bytes.NewReader(t.Payload))
	check(err)
	req.Header = http.Header{
		"Jobd-Id": {t.ID}, "Jobd-Ref": {t.Ref}, "Jobd-Queue": {t.Queue}, "Jobd-Attempt": {t.Attempt.String()},
		"Relay-Pid": {strconv.Itoa(os.Getpid())},
	}
	if t.Repeat {
		req.Header.Set("Jobd-Repeat", "true")
	}
	resp, err := http.DefaultClient.Do(req)
	check(err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(err)
	return string(body), resp.StatusCode
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
