package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"

	"jobd.example/sdk/jobd"
)

var clients = map[string]*jobd.Client{
	"api":   jobd.NewAPIClient(os.Getenv("APP_URL"), os.Getenv("APP_TOKEN"), nil),
	"redis": jobd.NewPushClient(lpush, os.Getenv("APP_PREFIX")),
}

func (op operation) enqueue(ctx context.Context) error {
	var jobs []jobd.Job
	for job := range op.echoes {
		job.Queue, job.Key, job.Priority, job.Delay = "out", op.Key, op.Priority, op.Delay.Duration
		if op.Then {
			job.Then = []jobd.Job{ocr.Job(7)}
		}
		jobs = append(jobs, job)
	}
	_, err := clients[op.Via].Enqueue(ctx, jobs...)
	return err
}

// lpush speaks to Redis by hand, because this module has no dependency. test/sdk tries go-redis by itself.
func lpush(ctx context.Context, key string, entries []string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", os.Getenv("APP_REDIS"))
	if err != nil {
		return err
	}
	defer conn.Close()
	command := fmt.Appendf(nil, "*%d\r\n", len(entries)+2)
	for _, word := range append([]string{"LPUSH", key}, entries...) {
		command = fmt.Appendf(command, "$%d\r\n%s\r\n", len(word), word)
	}
	if _, err := conn.Write(command); err != nil {
		return err
	}
	answer, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && answer[0] != ':' {
		err = fmt.Errorf("LPUSH answered %q", answer)
	}
	return err
}
