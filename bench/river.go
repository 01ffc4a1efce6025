package main

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	// riverBestSlots is what River's own benchmark runs with.
	riverBestSlots = 2000
	// riverURLVariable keeps the password out of the list of processes.
	riverURLVariable = "BENCH_POSTGRES_URL"
)

// riverRow compares the plain drain with River's, with the same slots on both sides.
func riverRow(l *lab) {
	db := riverStore{startPostgres(l)}
	migrator, err := rivermigrate.New(riverpgxv5.New(db.Pool), nil)
	l.check(err)
	_, err = migrator.Migrate(l.ctx, rivermigrate.DirectionUp, nil)
	l.check(err)
	for _, c := range []struct{ slots, jobd, river int }{
		{defaultSlots, 80_000, 8_000}, {slots, 200_000, 25_000}, {riverBestSlots, 200_000, 50_000},
	} {
		var jobd, peer drained
		l.alternate(
			func(l *lab) { jobd = drainJobd(l, l.size(c.jobd), c.slots, 1) },
			func(l *lab) { peer = db.drain(l, l.size(c.river), c.slots) },
		)
		name := number(float64(c.slots)) + " slots"
		l.report.figure("Drain with "+name+", against River's in-process no-op", "×", jobd.rate/peer.rate, none, none)
		l.report.drain("Against River", "jobd on Redis, "+name, jobd)
		l.report.drain("Against River", "River on PostgreSQL, "+name, peer)
	}
}

// riverJob has the members of payload.
type riverJob struct {
	N    int    `json:"n"`
	Text string `json:"text"`
}

func (riverJob) Kind() string { return queueName }

// riverStore is a PostgreSQL with River's tables.
type riverStore struct{ postgres }

// settled leaves out River's last jobs, because it waits up to 250 ms before it records fewer than 100.
func (db riverStore) settled() bool {
	return db.count("SELECT count(*) FROM river_job WHERE state IN ('available', 'running')") < 100
}

func (db riverStore) drain(l *lab, n, slots int) drained {
	db.run("TRUNCATE river_job")
	client, err := river.NewClient(riverpgxv5.New(db.Pool), &river.Config{})
	l.check(err)
	jobs := make([]river.InsertManyParams, n)
	for i := range jobs {
		var job riverJob
		l.check(json.Unmarshal(payload(i, jobSize), &job))
		jobs[i].Args = job
	}
	_, err = client.InsertManyFast(l.ctx, jobs)
	l.check(err)
	// The planner needs statistics, and writing out what was loaded is no part of what is measured.
	db.run("VACUUM ANALYZE river_job", "CHECKPOINT")

	done := newLedger(l, n)
	result := timeDrain(l, db, done, func() {
		start(l, exec.Command(l.self, "river", done.path, strconv.Itoa(slots)), riverURLVariable+"="+db.url)
	})
	if completed := db.count("SELECT count(*) FROM river_job WHERE state = 'completed'"); completed != n {
		l.Fatalf("River completed %d of %d jobs", completed, n)
	}
	return result
}

// serveRiver runs River until SIGTERM. It fetches once in each cooldown at most, so the
// default of 100 ms would allow a slot ten jobs a second. This takes the least that River accepts.
func serveRiver(done *ledger, args []string) error {
	slots, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	ctx := context.Background()
	// River fetches on one connection and completes on another, whatever its slots. The rest are for its upkeep.
	pool, err := pgxpool.New(ctx, os.Getenv(riverURLVariable)+"&pool_max_conns=16")
	if err != nil {
		return err
	}
	defer pool.Close()
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[riverJob]) error {
		done.recordNumber(job.Args.N)
		return nil
	}))
	client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: 20 * time.Millisecond,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: slots}}, Workers: workers,
	})
	if err != nil {
		return err
	}
	stopped, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	if err := client.Start(ctx); err != nil {
		return err
	}
	<-stopped.Done()
	return client.Stop(ctx)
}
