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
	d := daemon{Options: Options{Config: c}}
	before := d.handlerSpec(c, poolName{queue: "q"})
	assert.Equal(t, before, d.handlerSpec(c, poolName{queue: "q"}))
	redistest.WriteCertificates(t, dir)
	assert.NotEqual(t, before, d.handlerSpec(c, poolName{queue: "q"}))
}
