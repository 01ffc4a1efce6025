// Package docs checks the manual against the product.
package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"jobd/internal/config"
	"jobd/internal/job"
	"jobd/internal/redistest"
)

var (
	block    = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	link     = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInID  = regexp.MustCompile(`[^\w\- ]`)
	pushed   = regexp.MustCompile(`(?:[LR]PUSH queue:\S+|ZADD \S+ \d+) '(\{.*?\})'`)
	variable = regexp.MustCompile(`\$\{(\w+)\}`)
	settings = regexp.MustCompile(`(?m)^(queues|cron|triggers):`)
)

func eachPage(t *testing.T, check func(t *testing.T, path, text string)) {
	for _, pattern := range []string{"../../*.md", "../../docs/*.md", "../../examples/*/*.md"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			t.Run(strings.TrimPrefix(path, "../../"), func(t *testing.T) { check(t, path, string(text)) })
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	eachPage(t, func(t *testing.T, path, text string) {
		for _, m := range link.FindAllStringSubmatch(block.ReplaceAllString(text, ""), -1) {
			target := path
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(path), m[1])
			}
			if _, err := os.Stat(target); !assert.NoError(t, err) || m[2] == "" {
				continue
			}
			page, err := os.ReadFile(target)
			require.NoError(t, err)
			assert.True(t, slices.ContainsFunc(heading.FindAllStringSubmatch(string(page), -1), func(h []string) bool {
				return strings.ReplaceAll(notInID.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}), "no heading for %s", m[0])
		}
	})
}

func TestConfigurationsLoad(t *testing.T) {
	eachPage(t, func(t *testing.T, _, text string) {
		for i, m := range block.FindAllStringSubmatch(text, -1) {
			if m[1] != "yaml" || !settings.MatchString(m[2]) {
				continue
			}
			o := config.Options{Path: filepath.Join(t.TempDir(), fmt.Sprint("example", i, ".yaml"))}
			for _, name := range variable.FindAllStringSubmatch(m[2], -1) {
				o.Environ = append(o.Environ, name[1]+"=a-long-enough-value")
			}
			if strings.Contains(m[2], "certs/") {
				certs := filepath.Join(filepath.Dir(o.Path), "certs")
				require.NoError(t, os.Mkdir(certs, 0o700))
				redistest.WriteCertificates(t, certs)
			}
			require.NoError(t, os.WriteFile(o.Path, []byte(m[2]), 0o600))
			_, err := config.Load(o)
			assert.NoError(t, err, m[2])
		}
	})
}

func TestPushedJobsParse(t *testing.T) {
	eachPage(t, func(t *testing.T, _, text string) {
		for _, m := range pushed.FindAllStringSubmatch(text, -1) {
			_, err := job.Parse([]byte(m[1]))
			assert.NoError(t, err, m[0])
		}
	})
}
