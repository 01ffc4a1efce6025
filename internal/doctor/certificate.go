package doctor

import (
	"crypto/x509"
	"time"
)

// renewalMargin is the most time before its end at which a certificate counts as nearly expired.
// One with a short life gets a tenth of that life.
const renewalMargin = 14 * 24 * time.Hour

// Certificate checks the dates of the certificate in listen_tls.
func Certificate(c *x509.Certificate, now time.Time) Finding {
	const fix = "renew it, and send jobd SIGHUP"
	end := c.NotAfter.UTC().Format(time.RFC3339)
	switch left := c.NotAfter.Sub(now); {
	case left < 0:
		return failure(CheckCertificate, "the certificate in listen_tls expired at %s", end).fix(fix)
	case now.Before(c.NotBefore):
		return failure(CheckCertificate, "the certificate in listen_tls is not valid until %s", c.NotBefore.UTC().Format(time.RFC3339)).fix("check this machine's clock")
	case left < min(renewalMargin, c.NotAfter.Sub(c.NotBefore)/10):
		return warning(CheckCertificate, "the certificate in listen_tls expires at %s", end).fix(fix)
	}
	return fine(CheckCertificate, "the certificate in listen_tls is valid until %s", end)
}
