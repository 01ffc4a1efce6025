package container

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"jobd/internal/config"
)

// afterGrace is what a shutdown may take beyond shutdown_grace; see docs/operations.md.
const afterGrace = 5 * time.Second

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(repository, path))
	require.NoError(t, err)
	return content
}

// documents reads a YAML file as a JSON array of its documents.
func documents(t *testing.T, path string) gjson.Result {
	t.Helper()
	var all []any
	for decoder := yaml.NewDecoder(bytes.NewReader(read(t, path))); ; {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		all = append(all, document)
	}
	text, err := json.Marshal(all)
	require.NoError(t, err)
	return gjson.ParseBytes(text)
}

func TestKubernetesManifest(t *testing.T) {
	t.Parallel()
	manifest := documents(t, "deploy/kubernetes/jobd.yaml")
	path := filepath.Join(t.TempDir(), "jobd.yaml")
	require.NoError(t, os.WriteFile(path, []byte(manifest.Get(`#(kind=="ConfigMap").data.jobd\.yaml`).Str), 0o600))
	c, err := config.Load(config.Options{Path: path})
	require.NoError(t, err)
	assert.NotEmpty(t, c.Queues)

	template := manifest.Get(`#(kind=="Deployment").spec.template`)
	pod := template.Get("spec")
	assert.Greater(t, time.Duration(pod.Get("terminationGracePeriodSeconds").Int())*time.Second, c.ShutdownGrace+afterGrace)
	assert.True(t, pod.Get("securityContext.runAsNonRoot").Bool())
	assert.Contains(t, string(read(t, "Dockerfile")), "USER "+pod.Get("securityContext.runAsUser").Raw+":")
	assert.Equal(t, "/healthz", pod.Get("containers.0.livenessProbe.httpGet.path").Str)
	assert.Equal(t, "/readyz", pod.Get("containers.0.readinessProbe.httpGet.path").Str)
	assert.JSONEq(t, template.Get("metadata.labels").Raw, manifest.Get(`#(kind=="Service").spec.selector`).Raw)
}

func TestComposeFile(t *testing.T) {
	t.Parallel()
	c, err := config.Load(config.Options{Path: filepath.Join(repository, "deploy/compose/jobd/jobd.yaml")})
	require.NoError(t, err)

	services := documents(t, "deploy/compose/compose.yaml").Get("0.services").Map()
	for _, name := range []string{"jobd-1", "jobd-2"} {
		grace, err := time.ParseDuration(services[name].Get("stop_grace_period").Str)
		require.NoError(t, err)
		assert.Greater(t, grace, c.ShutdownGrace+afterGrace, name)
	}
	for name, service := range services {
		for _, port := range service.Get("ports").Array() {
			assert.Regexp(t, `^127\.0\.0\.1:`, port.String(), name)
		}
	}
}

func TestPublicBasesAreTheDefaults(t *testing.T) {
	t.Parallel()
	assert.Contains(t, string(read(t, "Dockerfile")), "ARG GO_IMAGE="+public.build+"\nARG RUNTIME_IMAGE="+public.runtime+"\n")
	assert.Contains(t, string(read(t, "deploy/compose/compose.yaml")), "${REDIS_IMAGE:-"+public.redis+"}")
}
