package jobd_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"jobd.example/sdk/jobd"
)

func TestEnqueueSendsBoundedChunksAndSaysHowFarItCame(t *testing.T) {
	var pushes []string
	client := jobd.NewPushClient(func(_ context.Context, key string, entries []string) error {
		pushes = append(pushes, fmt.Sprint(key, "=", len(entries)))
		if key == "p:queue:full" {
			return io.ErrShortWrite
		}
		return nil
	}, "p:")
	large := jobd.Job{Queue: "b", Payload: strings.Repeat("x", 300_000)}
	jobs := append(slices.Repeat([]jobd.Job{{Queue: "a"}}, 1001), large, large, jobd.Job{Queue: "full"})
	receipts, err := client.Enqueue(context.Background(), jobs...)
	contains(t, fmt.Sprint(pushes), "[p:queue:a=1000 p:queue:a=1 p:queue:b=1 p:queue:b=1 p:queue:full=1]")
	if len(receipts) != 1003 || !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %d receipts and %v", len(receipts), err)
	}
}

func TestABadJobStopsAllOfThem(t *testing.T) {
	client := jobd.NewPushClient(func(context.Context, string, []string) error { panic("it pushed") }, "")
	for want, job := range map[string]jobd.Job{
		`Queue is "a b"`:   {Queue: "a b"},
		"unsupported type": {Queue: "a", Payload: make(chan int)},
		"16 MiB":           {Queue: "a", Payload: strings.Repeat("x", 16<<20)},
	} {
		_, err := client.Enqueue(context.Background(), jobd.Job{Queue: "fine"}, job)
		contains(t, fmt.Sprint(err), "job 1", want)
	}
}

func TestTheAPIsAnswers(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, `{"jobs":[{"id":"i","ref":"r","duplicate_of":"d"}]}`, "[{i r d}] <nil>"},
		{503, `{"code":"redis_full","error":"Redis is full"}`, "answered 503: Redis is full"},
		{200, `<html>`, "check the URL"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		receipts, err := jobd.NewAPIClient(server.URL, "token", nil).Enqueue(context.Background(), OCR.Job(1))
		server.Close()
		contains(t, fmt.Sprint(receipts, err), c.want)
	}
}
