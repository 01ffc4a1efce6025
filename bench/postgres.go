package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"jobd/internal/redistest"
)

// postgres is a private PostgreSQL.
type postgres struct {
	*pgxpool.Pool
	url    string
	server *child
	l      *lab
}

// startPostgres runs a new server on loopback. Its commits do not wait for the disk, so a
// crash loses less than a second of them, as it does with Redis's AOF everysec.
func startPostgres(l *lab) postgres {
	programs, dir := findPostgres(l), l.TempDir()
	account := unprivileged(l)
	password, passwordFile := rand.Text(), filepath.Join(dir, "password")
	l.check(os.WriteFile(passwordFile, []byte(password), 0o600))
	if account != nil {
		l.check(os.Chown(passwordFile, int(account.Uid), int(account.Gid)))
		l.check(os.Chown(dir, int(account.Uid), int(account.Gid)))
	}
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(programs, program), append(args, "-D", filepath.Join(dir, "data"))...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: account}
		return cmd
	}
	initdb := command("initdb", "--username=bench", "--auth=scram-sha-256", "--pwfile="+passwordFile, "--encoding=UTF8", "--no-locale", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		l.Fatalf("cannot create a PostgreSQL database in %s: %v\n%s", dir, err, out)
	}

	port := strconv.Itoa(redistest.FreePort(l))
	p := postgres{l: l, url: fmt.Sprintf("postgres://bench:%s@127.0.0.1:%s/postgres?sslmode=disable", password, port)}
	p.server = start(l, command("postgres", "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "synchronous_commit=off", "-c", "shared_buffers=512MB"))
	var err error
	p.Pool, err = pgxpool.New(l.ctx, p.url)
	l.check(err)
	l.Cleanup(p.Close)
	l.await("PostgreSQL to start", 20*time.Millisecond, func() bool { return p.Ping(l.ctx) == nil })
	return p
}

// findPostgres returns the folder of the server's programs, which Debian keeps off PATH.
func findPostgres(l *lab) string {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	slices.Reverse(installed)
	for _, name := range append([]string{"initdb"}, installed...) {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Dir(path)
		}
	}
	l.Fatalf("this row needs PostgreSQL, and its initdb is neither on PATH nor under /usr/lib/postgresql: run `sh scripts/setup.sh postgres`")
	return ""
}

// unprivileged is the account that PostgreSQL runs under, since it refuses root. It is nil for the caller's own.
func unprivileged(l *lab) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		l.Fatalf("PostgreSQL does not run as root, and there is no account to run it under: %v", err)
	}
	uid, err := strconv.Atoi(nobody.Uid)
	l.check(err)
	gid, err := strconv.Atoi(nobody.Gid)
	l.check(err)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func (p postgres) run(statements ...string) {
	for _, statement := range statements {
		_, err := p.Exec(p.l.ctx, statement)
		p.l.check(err)
	}
}

func (p postgres) count(query string) (n int) {
	p.l.check(p.QueryRow(p.l.ctx, query).Scan(&n))
	return n
}

// cpuSeconds is what the server's living processes have used.
func (p postgres) cpuSeconds() (sum float64) {
	children, err := p.server.process().Children()
	p.l.check(err)
	for _, process := range append(children, p.server.process()) {
		if times, err := process.Times(); err == nil { // It may just have ended.
			sum += times.User + times.System
		}
	}
	return sum
}
