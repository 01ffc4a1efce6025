// Conformance is the app that test/sdk/README.md describes. It uses only the library's public API.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"jobd.example/sdk/jobd"
)

type document struct {
	Pages int `json:"pages"`
}

var (
	ocr       = jobd.Task[int, string]{Queue: "ocr", Type: "ocr"}
	echo      = jobd.Task[json.RawMessage, json.RawMessage]{Queue: "main", Type: "echo"}
	importPDF = jobd.Task[document, map[string]any]{Queue: "main", Type: "import_pdf"}
	script    = jobd.Task[json.RawMessage, []any]{Queue: "main", Type: "script"}
)

func main() {
	var worker jobd.Worker
	ocr.Handle(&worker, func(ctx context.Context, page int) (string, error) {
		return fmt.Sprint("page ", page), mark(ctx, "ocr")
	})
	echo.Handle(&worker, func(_ context.Context, payload json.RawMessage) (json.RawMessage, error) { return payload, nil })
	importPDF.Handle(&worker, runImport)
	script.Handle(&worker, runScript)
	if err := worker.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func runImport(ctx context.Context, doc document) (map[string]any, error) {
	pages, err := jobd.Step(ctx, "split", func(ctx context.Context) (pages []int, _ error) {
		for i := range doc.Pages {
			pages = append(pages, i+1)
		}
		return pages, mark(ctx, "split")
	})
	if err != nil {
		return nil, err
	}
	if err := gate(ctx, "after-split"); err != nil {
		return nil, err
	}
	texts, err := jobd.Children[string](ctx, "ocr", ocr.Jobs(pages))
	if err != nil {
		return nil, err
	}
	if _, err := markedStep(ctx, "index", nil); err != nil {
		return nil, err
	}
	if err := gate(ctx, "after-index"); err != nil {
		return nil, err
	}
	approval, err := jobd.WaitFor[any](ctx, "approved", jobd.Timeout(7*24*time.Hour))
	if err != nil {
		return nil, err
	}
	if err := jobd.Sleep(ctx, "cool-off", 50*time.Millisecond); err != nil {
		return nil, err
	}
	return map[string]any{"text": strings.Join(texts, ", "), "approval": approval}, nil
}

func markedStep(ctx context.Context, name string, value any) (any, error) {
	return jobd.Step(ctx, name, func(ctx context.Context) (any, error) { return value, mark(ctx, name) })
}

func mark(ctx context.Context, text string) error {
	file, err := os.OpenFile("marks", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, jobd.Info(ctx).ID, text)
	return errors.Join(err, file.Close())
}

func gate(ctx context.Context, name string) error {
	if err := mark(ctx, fmt.Sprint("gate ", name, " ", os.Getpid())); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if _, err := os.Stat(name); err == nil {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return ctx.Err()
}
