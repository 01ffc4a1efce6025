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
	output, ok := post(task{
		ID: os.Getenv("JOBD_ID"), Ref: os.Getenv("JOBD_REF"), Queue: os.Getenv("JOBD_QUEUE"),
		Attempt: json.Number(os.Getenv("JOBD_ATTEMPT")), Repeat: os.Getenv("JOBD_REPEAT") != "", Payload: bytes.TrimSpace(payload),
	})
	if !ok {
		fmt.Fprint(os.Stderr, output)
		os.Exit(1)
	}
	fmt.Print(output)
}

func serve() {
	fmt.Println(`{"ready":true}`)
	in := bufio.NewScanner(os.Stdin)
	in.Buffer(nil, 32<<20)
	for in.Scan() {
		var t task
		check(json.Unmarshal(in.Bytes(), &t))
		go func() {
			output, ok := post(t)
			field := "error"
			if ok {
				field = "result"
			}
			check(json.NewEncoder(os.Stdout).Encode(map[string]any{"seq": t.Seq, "ok": ok, field: output}))
		}()
	}
}

func post(t task) (output string, ok bool) {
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
	return string(body), resp.StatusCode == http.StatusOK
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
