package daemon

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"jobd/internal/config"
	"jobd/internal/redistest"
	"jobd/internal/tlsfiles"
)

func TestReloadReplacesAHandlerWhoseCertificatesWereRenewed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	redistest.WriteCertificates(t, dir)
	c := &config.Config{Queues: map[string]config.Queue{"q": {URL: "https://h", TLS: tlsfiles.Settings{CA: dir + "/ca.crt"}}}}
	var d daemon
	before := d.handlerSpec(c, "q")
	assert.Equal(t, before, d.handlerSpec(c, "q"))
	redistest.WriteCertificates(t, dir)
	assert.NotEqual(t, before, d.handlerSpec(c, "q"))
}
