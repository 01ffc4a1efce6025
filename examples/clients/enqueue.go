// Enqueue pushes one job with go-redis.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/redis/go-redis/v9"
)

func enqueue(ctx context.Context, rdb *redis.Client, queue string, payload any) error {
	job, err := json.Marshal(map[string]any{"payload": payload})
	if err != nil {
		return err
	}
	return rdb.LPush(ctx, "queue:"+queue, job).Err()
}

func main() {
	options, err := redis.ParseURL(cmp.Or(os.Getenv("REDIS_URL"), "redis://localhost:6379"))
	if err != nil {
		log.Fatal(err)
	}
	err = enqueue(context.Background(), redis.NewClient(options), "emails", map[string]string{"to": os.Args[1]})
	if err != nil {
		log.Fatal(err)
	}
}
