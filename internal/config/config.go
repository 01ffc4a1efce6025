// Package config reads jobd's settings from a YAML file, variables and flags.
package config

import (
	"time"

	"jobd/internal/cron"
	"jobd/internal/job"
	"jobd/internal/limit"
	"jobd/internal/limit/ratelimit"
	"jobd/internal/logging"
	"jobd/internal/queue"
	"jobd/internal/store/redisconn"
	"jobd/internal/tlsfiles"
	"jobd/internal/web/auth"
)

// RedisEmbedded is the value of Config.Redis that asks for a private Redis.
const RedisEmbedded = "embedded"

// Options says where Load finds the settings.
type Options struct {
	// Path is the file named on the command line, if any.
	Path string
	// Overrides holds the flags that were given, by setting name.
	Overrides map[string]string
	// Environ is the environment, as from os.Environ.
	Environ []string
	// SkipHandlers is for commands that run no jobs. Each queue's url, headers, secret,
	// tls and env are left unchecked, and so are tokens and listen_tls, so their variables
	// and files need not be there.
	SkipHandlers bool
	// Warn is for commands that must work while the file is broken. If it is set, it gets the mistakes
	// in queues, pools, cron entries and triggers, and what has them is left out.
	Warn func(mistake error)
	// SkipAbsentSecrets is for checking a file where its secrets are not. Their variables and files
	// are listed in Config.Absent, and stand-ins take their place, so the result cannot be served.
	SkipAbsentSecrets bool
}

// Config is a checked configuration with every default filled in.
type Config struct {
	Path string // the file, absolute; empty if there is none
	Dir  string // where relative paths start: the file's folder, or the working directory

	Redis string // a URL, or RedisEmbedded
	// RedisPassword replaces the URL's. RedisPasswordFile, if it is set, has the password as it is by now.
	RedisPassword, RedisPasswordFile string

	TLS           redisconn.TLS // with absolute paths
	Embedded      Embedded
	MinReplicas   int // negative means one, where the primary has any
	AllowEviction bool
	ClusterKeys   bool // Cluster's spelling of keys, whatever the URL
	Prefix        string
	Listen        string
	ListenTLS     ListenTLS
	PublicURL     string // without a final slash; empty if browsers use Listen
	Token         string // empty for the one that Redis keeps
	Tokens        []auth.ScopedToken
	Lease         time.Duration
	ReapInterval  time.Duration
	ShutdownGrace time.Duration
	LogLevel      string // debug, info, warn or error
	LogFormat     logging.Format
	Queues        map[string]Queue
	// Pools has only each one's handler and concurrency.
	Pools    map[string]Queue
	Cron     []*cron.Entry // by name
	Triggers []Trigger
	Absent   []Absent // only under SkipAbsentSecrets

	inherited []string // the part of the environment that handlers may see
}

// Embedded places the private Redis, and says who may use it.
type Embedded struct {
	Port     int
	Dir      string // absolute
	Password string // empty for the one that is kept in Dir
	Open     bool   // any local user may push jobs
}

// Queue is one queue's handler and policy. Exactly one of Command, Process, URL and Remote is set.
type Queue struct {
	// Command and Process are argument lists, to be run in Config.Dir.
	Command []string
	Process []string
	URL     string
	Remote  bool
	Headers map[string]string
	Env     map[string]string
	Secrets []string
	TLS     tlsfiles.Settings // for URL, with absolute paths
	// Envelope has a command or a URL speak the lines that a process does.
	Envelope bool
	Batch    Batch

	// Pool, if it is set, names the pool of whose handler the fields above are a copy. Concurrency then caps the queue's share.
	Pool   string
	Weight int

	Concurrency  int
	Processes    int // at most Concurrency; zero means up to one for each slot, started as needed
	RecycleAfter int // zero means never
	MaxAttempts  int
	Timeout      time.Duration
	Backoff      job.Backoff
	Breaker      bool

	Rate       ratelimit.Rate
	RateName   string // set whenever Rate is
	MaxRunning int
	PerKey     *limit.PerKey // its overrides are already merged over its own rule
	LockTTL    time.Duration
	History    int
	CacheTTL   time.Duration
	Keeping    queue.Keeping
}
