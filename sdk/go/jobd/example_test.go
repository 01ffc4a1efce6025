package jobd_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"jobd.example/sdk/jobd"
	"jobd.example/sdk/jobdtest"
)

var (
	OCR       = jobd.Task[int, string]{Queue: "ocr", Type: "ocr"}
	ImportPDF = jobd.Task[string, string]{Queue: "imports", Type: "import_pdf"}
)

func ocr(_ context.Context, page int) (string, error) {
	return fmt.Sprint("page ", page), nil
}

func importPDF(ctx context.Context, url string) (string, error) {
	pages, err := jobd.Step(ctx, "split", func(context.Context) ([]int, error) {
		fmt.Println("splitting", url)
		return []int{1, 2, 3}, nil
	})
	if err != nil {
		return "", err
	}
	texts, err := jobd.Children[string](ctx, "ocr", OCR.Jobs(pages))
	if err != nil {
		return "", err
	}
	if _, err := jobd.WaitFor[any](ctx, "approved", jobd.Timeout(7*24*time.Hour)); err != nil {
		return "", err
	}
	if err := jobd.Sleep(ctx, "cool-off", time.Hour); err != nil {
		return "", err
	}
	return strings.Join(texts, ", "), nil
}

// The handler runs four times, and its step once.
func Example() {
	var worker jobd.Worker
	OCR.Handle(&worker, ocr)
	ImportPDF.Handle(&worker, importPDF)

	result := jobdtest.Run[string](context.Background(), &worker, ImportPDF.Job("scan.pdf"), jobdtest.Signal{Name: "approved"})
	fmt.Println(result.Value, result.Err, result.Steps, result.Sleeps)
	// Output:
	// splitting scan.pdf
	// page 1, page 2, page 3 <nil> [split] [1h0m0s]
}

func ExampleWorker_Run() {
	var worker jobd.Worker
	OCR.Handle(&worker, ocr)
	if err := worker.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func ExampleWaitFor() {
	var worker jobd.Worker
	review := jobd.Task[any, string]{Queue: "reviews", Type: "review"}
	review.Handle(&worker, func(ctx context.Context, _ any) (string, error) {
		name, err := jobd.WaitFor[string](ctx, "approved", jobd.Timeout(48*time.Hour))
		if errors.Is(err, jobd.ErrTimeout) {
			return "nobody answered", nil
		}
		return "approved by " + name, err
	})

	ctx := context.Background()
	fmt.Println(jobdtest.Run[string](ctx, &worker, review.Job(nil), jobdtest.Signal{Name: "approved", Value: "Ada"}).Value)
	fmt.Println(jobdtest.Run[string](ctx, &worker, review.Job(nil)).Value)
	// Output:
	// approved by Ada
	// nobody answered
}

func ExampleClient_Enqueue() {
	// With go-redis, this is jobd.NewRedisClient(rdb.LPush, "").
	client := jobd.NewPushClient(func(_ context.Context, key string, entries []string) error {
		fmt.Println("LPUSH", key, entries[0])
		return nil
	}, "")

	job := ImportPDF.Job("scan.pdf")
	job.Key, job.Delay = "acme", time.Minute
	if _, err := client.Enqueue(context.Background(), job); err != nil {
		log.Fatal(err)
	}
	// Output: LPUSH queue:imports {"type":"import_pdf","payload":"scan.pdf","key":"acme","delay":60}
}
