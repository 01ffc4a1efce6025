// This program is the worker that jobd.yaml starts.
package main

import (
	"context"
	"log"
)

func main() {
	if err := newWorker().Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
